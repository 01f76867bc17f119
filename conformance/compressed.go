package conformance

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// nibbles returns a matrix of Int32s. Each run of bytes holds that many of them
// in its low halves, and the next as many in its high ones.
func (b *builder) nibbles(rows, columns, run int) value {
	bytes := b.inputOf(layouts.Uint8, whole(255), rows, columns/2/run, 1, run).convert(layouts.Int32)
	shifted := apply(graph.OpShiftRight, bytes, b.iotaOf(layouts.Int32, 0, 2, 1).times(4))
	return apply(graph.OpAnd, shifted, shifted.scalar(15)).reshape(rows, columns)
}

// blocks returns a matrix with one value for each block of tall × wide elements.
func (b *builder) blocks(rows, columns, tall, wide int) value {
	return b.input(whole(3), rows/tall, 1, columns/wide, 1).broadcast(rows/tall, tall, columns/wide, wide).reshape(rows, columns)
}

// compressions each make a matrix from much less memory. Its sides are multiples of 32.
var compressions = []struct {
	name   string
	matrix func(b *builder, rows, columns int) value
}{
	{"bytes-in-rows", func(b *builder, rows, columns int) value {
		return b.inputOf(layouts.Int8, whole(99), rows, columns).convert(b.dtype).mul(b.blocks(rows, columns, 1, 32))
	}},
	{"bytes-in-columns", func(b *builder, rows, columns int) value {
		return b.inputOf(layouts.Int8, whole(99), rows, columns).convert(b.dtype).mul(b.blocks(rows, columns, 16, 1))
	}},
	{"nibbles-in-pairs", func(b *builder, rows, columns int) value {
		return b.nibbles(rows, columns, 1).plus(-8).convert(b.dtype)
	}},
	{"nibbles-in-runs", func(b *builder, rows, columns int) value {
		return b.nibbles(rows, columns, 16).convert(b.dtype).mul(b.blocks(rows, columns, 1, 32)).add(b.blocks(rows, columns, 1, 32))
	}},
	{"levels", func(b *builder, rows, columns int) value {
		levels := b.input(whole(99), 16).takeRows(b.nibbles(rows, columns, 1).reshape(rows * columns))
		return levels.reshape(rows, columns).mul(b.blocks(rows, columns, 16, 32))
	}},
	{"outer-product", func(b *builder, rows, columns int) value {
		return b.input(whole(9), rows, 1).mul(b.input(whole(9), columns))
	}},
}

func (s *suite) compressedWeights() {
	s.scaledBytes()
	s.groups()
	sizes := [][3]int{{1, 160, 96}, {5, 96, 160}, {7, 224, 352}, {61, 96, 1120}, {2, 1056, 2048}}
	for i, c := range compressions {
		for j, size := range sizes {
			m, n, k := size[0], size[1], size[2]
			types := f32
			if j < 2 {
				types = dotTypes
			} else if m*n*k > 1<<22 && i%3 != j%3 {
				continue
			}
			s.add(path("dot/compressed", c.name, "nn", size), types, func(b *builder) {
				b.output(b.input(whole(3), m, k).matmul(c.matrix(b, k, n)).add(b.noise(n)))
			})
			s.add(path("dot/compressed", c.name, "nt", size), types, func(b *builder) {
				b.output(b.input(whole(3), m, k).matmul(c.matrix(b, n, k).slice(0, 0, n-3, 1).t()))
			})
		}
	}
	for _, entries := range []int{1, 5, 16, 17, 32, 33} {
		s.add(path("gather/small-table", entries), f32, func(b *builder) {
			found := b.noise(entries, 2).slice(1, 1, 2, 1).takeRows(b.inputOf(layouts.Int32, whole(40), 77).plus(5))
			b.output(found, b.noise(entries).takeRows(b.inputOf(layouts.Int32, whole(40), 41)).convert(layouts.Float64))
		})
	}
}
