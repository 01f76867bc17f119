package conformance

import "github.com/kiln/kiln/layouts"

// tileDots are narrow products with enough rows for a CPU's tile registers, which
// hold up to 16 rows of 16 words. Their sizes leave rests of every kind.
func (s *suite) tileDots() {
	pairs := [][2]layouts.DType{{layouts.BFloat16, layouts.BFloat16}, {layouts.Float16, layouts.Float16}}
	for _, left := range octets {
		pairs = append(pairs, [2]layouts.DType{left, layouts.Int8}, [2]layouts.DType{left, layouts.Uint8})
	}
	for i, size := range [][3]int{
		{6, 17, 4}, {16, 64, 64}, {17, 33, 68}, {32, 48, 96}, {33, 20, 131}, {49, 70, 30}, {70, 16, 200}, {7, 130, 2048}, {35, 66, 1100},
	} {
		for j, pair := range pairs {
			m, n, k := size[0], size[1], size[2]
			if m*n*k > 200_000 && (i+j)%3 != 0 {
				continue
			}
			s.add(path("words/tiles", size, pair[1]), pair[:1], func(b *builder) {
				data, wide := source(noise), layouts.Int32
				if b.dtype.Is(layouts.Float) {
					data, wide = whole(9), layouts.Float32
				}
				b.output(b.input(data, m, k).convert(wide).matmul(b.inputOf(pair[1], data, k, n).convert(wide)))
			})
		}
	}
	// A 64-bit epilogue halves the lanes, and with them the width of a tile.
	s.add("words/tiles/wide-epilogue", octets, func(b *builder) {
		sums := b.input(noise, 37, 108).convert(layouts.Int32).matmul(b.input(noise, 108, 43).convert(layouts.Int32))
		b.output(sums.convert(layouts.Int64).add(b.inputOf(layouts.Int64, noise, 43)))
	})
	s.add("words/tiles/special", halves, func(b *builder) {
		data := oneIn(200, nonFinite, whole(2))
		b.output(b.input(whole(2), 19, 38).matmul(b.input(data, 38, 21)), b.input(data, 19, 38).matmul(b.input(whole(2), 38, 21)))
	})
}
