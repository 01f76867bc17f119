package conformance

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// field returns so many bits of each integer, from a first one on.
func (x value) field(first value, width int) value {
	shifted := apply(graph.OpShiftRight, x.convert(layouts.Int32), first)
	return apply(graph.OpAnd, shifted, shifted.scalar(float64(int(1)<<width-1)))
}

// ramp returns a constant vector of i32 that rises in steps.
func (b *builder) ramp(length, step int) value {
	return b.iotaOf(layouts.Int32, 0, length).times(float64(step))
}

// spread repeats each element of a matrix along its row.
func (x value) spread(times int) value {
	rows, columns := x.dims()[0], x.dims()[1]
	return x.convert(layouts.Float32).reshape(rows, columns, 1).broadcast(rows, columns, times).reshape(rows, columns*times)
}

// groupFormats each make weights with a row for each column, whose length is a multiple of 32.
var groupFormats = []struct {
	name   string
	matrix func(b *builder, rows, length int) value
}{
	{"blocks-of-19-bytes", func(b *builder, rows, length int) value {
		blocks := b.inputOf(layouts.Uint8, noise, rows, length/32, 19)
		head := func(i int) value { return blocks.slice(2, i, i+1, 1).reshape(rows, length/32).spread(32) }
		codes := blocks.slice(2, 3, 19, 1).reshape(rows, length/32, 1, 16).field(b.ramp(2, 4).reshape(2, 1), 4)
		return codes.reshape(rows, length).plus(-8).convert(layouts.Float32).mul(head(0)).sub(head(2))
	}},
	{"joined-fields", func(b *builder, rows, length int) value {
		blocks := b.inputOf(layouts.Uint8, noise, rows, length/32, 1, 24)
		low := blocks.slice(3, 0, 16, 1).field(b.ramp(2, 4).reshape(2, 1), 4).reshape(rows, length)
		high := blocks.slice(3, 16, 24, 1).field(b.ramp(4, 2).reshape(4, 1), 2).reshape(rows, length)
		codes := apply(graph.OpOr, low, apply(graph.OpShiftLeft, high, high.scalar(4)))
		return codes.plus(-32).convert(layouts.Float32).mul(b.inputOf(layouts.Float16, whole(3), rows, length/16).spread(16))
	}},
	{"signed-pairs-of-bits", func(b *builder, rows, length int) value {
		raised := apply(graph.OpShiftLeft, b.inputOf(layouts.Uint8, noise, rows, length/4, 1).convert(layouts.Int32), b.ramp(4, -2).plus(30))
		codes := apply(graph.OpShiftRight, raised, raised.scalar(30)).convert(layouts.Int8)
		return codes.reshape(rows, length).convert(layouts.Float32).mul(b.input(whole(3), rows, 1))
	}},
	{"words-with-zero-points", func(b *builder, rows, length int) value {
		codes := b.inputOf(layouts.Int32, noise, length/8, 1, rows).field(b.ramp(8, 4).reshape(8, 1), 4).reshape(length, rows).t()
		zeros := b.inputOf(layouts.Uint8, whole(15), rows, length/32).spread(32)
		return codes.convert(layouts.Float32).sub(zeros).mul(b.inputOf(layouts.BFloat16, whole(3), length/32, rows).t().spread(32))
	}},
	{"two-columns-in-a-byte", func(b *builder, rows, length int) value {
		codes := b.inputOf(layouts.Uint8, noise, length, (rows+1)/2, 1).field(b.ramp(2, 4), 4).reshape(length, rows+rows%2).slice(1, 0, rows, 1)
		return codes.plus(-8).convert(layouts.Float32).mul(b.blocks(length, rows, 32, 1)).t()
	}},
	{"extreme-nibbles", func(b *builder, rows, length int) value {
		codes := b.inputOf(layouts.Uint8, oneIn(40, noise, oneOf(255)), rows, length/2, 1).field(b.ramp(2, 4), 4)
		return codes.reshape(rows, length).convert(layouts.Float32).mul(b.blocks(rows, length, 1, length/2))
	}},
}

// groups are products whose weights have scales along the depth, or few bits.
func (s *suite) groups() {
	for i, f := range groupFormats {
		for j, size := range [][3]int{{1, 131, 288}, {2, 9, 32}, {11, 70, 96}, {45, 24, 512}} {
			m, n, k := size[0], size[1], size[2]
			s.add(path("words/groups", f.name, size), f32, func(b *builder) {
				x := b.input(whole(3), m, k)
				if (i+j)%2 == 0 {
					x = b.inputOf(layouts.Int8, oneIn(40, noise, oneOf(-128)), m, k).convert(layouts.Float32).mul(b.blocks(m, k, 1, []int{k, 32}[j/2]))
				}
				b.output(x.matmul(f.matrix(b, n, k).t()).add(b.noise(n)))
			})
		}
	}
	for _, rows := range []int{1, 9} {
		s.add(path("words/groups/would-saturate", rows), f32, func(b *builder) {
			x := b.inputOf(layouts.Int8, oneOf(-128), rows, 256).convert(layouts.Float32).mul(b.input(oneOf(1, 2), rows, 1))
			codes := b.inputOf(layouts.Uint8, oneOf(255), 40, 128, 1).field(b.ramp(2, 4), 4).reshape(40, 256)
			b.output(x.matmul(codes.convert(layouts.Float32).mul(b.blocks(40, 256, 1, 128)).t()))
		})
	}
	for _, rows := range []int{9, 53} { // these weights lie along the columns
		bytes := func(b *builder, dims ...int) value {
			return b.inputOf(layouts.Int8, noise, dims...).convert(layouts.Float32)
		}
		s.add(path("words/groups/zipped", rows), f32, func(b *builder) {
			x := bytes(b, rows, 192).mul(b.blocks(rows, 192, 1, 32))
			nibbles := b.inputOf(layouts.Uint8, noise, 96, 1, 70).field(b.ramp(2, 4).reshape(2, 1), 4).reshape(192, 70)
			b.output(x.matmul(bytes(b, 192, 131).mul(b.blocks(192, 131, 64, 1))))
			b.output(x.matmul(groupFormats[4].matrix(b, 150, 192).t()))
			b.output(x.matmul(nibbles.convert(layouts.Float32).mul(b.blocks(192, 70, 32, 1))))
		})
	}
	s.add("words/groups/batch", f32, func(b *builder) {
		b.output(b.input(whole(3), 3, 4, 64).batchMatmul(groupFormats[0].matrix(b, 3*20, 64).reshape(3, 20, 64).transpose(0, 2, 1)))
	})
	s.add("words/groups/layers", f32, func(b *builder) {
		hidden := b.input(whole(1), 30, 32).matmul(groupFormats[2].matrix(b, 64, 32).t()).relu()
		b.output(hidden.matmul(groupFormats[2].matrix(b, 21, 64).t()))
	})
}
