package conformance

import "github.com/kiln/kiln/layouts"

var float8 = []layouts.DType{layouts.Float8E4M3, layouts.Float8E5M2}

// everyPattern counts through the bit patterns.
func everyPattern(d *draw) element { return d.FromBits(uint64(d.position)) }

func (s *suite) float8s() {
	s.add("convert/every", float8, func(b *builder) {
		x := b.input(everyPattern, 256)
		b.output(each(layouts.DTypes(layouts.Float), x.convert)...)
		for _, half := range halves {
			b.output(b.inputOf(half, everyPattern, 1<<16).convert(b.dtype))
		}
	})
	for _, size := range [][3]int{{1, 160, 96}, {5, 83, 161}, {61, 96, 300}} {
		m, n, k := size[0], size[1], size[2]
		for _, wide := range []layouts.DType{layouts.Float32, layouts.BFloat16} {
			s.add(path("dot/float8", wide, size), float8, func(b *builder) {
				x := b.inputOf(wide, whole(3), m, k)
				b.output(x.matmul(b.input(whole(8), k, n).convert(wide)), x.matmul(b.input(whole(8), n, k).convert(wide).t()))
			})
		}
		s.add(path("dot/float8/scaled", size), float8, func(b *builder) {
			b.output(b.inputOf(layouts.Float32, noise, m, k).matmul(b.noise(k, n).convert(layouts.Float32).mul(b.inputOf(layouts.Float32, noise, n))))
		})
	}
}
