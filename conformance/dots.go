package conformance

import (
	"math"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// forms say which operands of a product are stored transposed.
var forms = []string{"nn", "nt", "tn", "tt"}

// product multiplies two new inputs.
func (b *builder) product(form string, m, n, k int) value {
	data := source(noise)
	if k > 500 { // the bound on rounding would hide a lost term
		data = whole(3)
	}
	return b.matrix(form[0], data, m, k).matmul(b.matrix(form[1], data, k, n))
}

func (b *builder) matrix(storage byte, data source, rows, columns int) value {
	if storage == 't' {
		return b.input(data, columns, rows).t()
	}
	return b.input(data, rows, columns)
}

// weights adds a matrix whose product with a standard normal row is standard normal.
func (b *builder) weights(rows, columns int) value {
	if !b.dtype.Is(layouts.Float) {
		return b.noise(rows, columns)
	}
	return b.input(normal(1/math.Sqrt(float64(rows))), rows, columns)
}

func (s *suite) dots() {
	add := func(types []layouts.DType, form string, m, n, k int) {
		s.add(path("dot", form, []int{m, n, k}), types, func(b *builder) { b.output(b.product(form, m, n, k)) })
	}
	// The lengths of the lists have no common factor, so one walk meets many combinations of tails.
	ms, ns, ks := upTo(30, 100), upTo(70, 130), upTo(20, 64, 65, 479)
	for i := range 4 * len(ns) {
		types := f32
		if i < len(ns) {
			types = dotTypes
		}
		add(types, forms[i%len(forms)], ms[i%len(ms)], ns[i%len(ns)], ks[i%len(ks)])
	}
	add(f32, "tn", 1030, 20, 520)    // a gradient of weights, whose left operand outgrows L2
	add(dotTypes, "tn", 21, 37, 607) // one that is summed in halves, and a last row
	for _, n := range upTo(70) {
		add(f32, forms[n%2], 1, n, 37)
	}
	for i, form := range forms {
		for j, size := range [][3]int{{1, 2, 1}, {0, 5, 3}, {5, 0, 3}, {5, 19, 0}, {1, 1, 70}, {37, 1, 70}, {19, 35, 1}, {2, 70, 33}} {
			add(filter(numbers, func(t layouts.DType) bool { return t == layouts.Float32 || (int(t)+i+j)%len(forms) == 0 }), form, size[0], size[1], size[2])
		}
		add(numbers, form, 13, 67, 33)
		for j, size := range [][3]int{{513, 70, 20}, {513, 3, 479}, {30, 1000, 19}, {1, 1000, 479}, {3, 130, 1100}, {7, 33, 5000}, {100, 130, 1100}} {
			add(dotTypes[(i+j)%3:][:1], form, size[0], size[1], size[2])
		}
	}
	add(f32, "nn", 513, 130, 479)
	add(f32, "nt", 100, 1000, 479)
	add(f32, "nn", 2, 3, 200003)
	add(f32, "tn", 9, 19, 4099)
	add(dotTypes, "tn", 19, 1, 2311) // a tall matrix and a vector
	add(dotTypes, "nn", 1, 70, 1400)
	add(f32, "nn", 37, 7, 70)
	add(f32, "nn", 1, 1000, 1100) // weights that outgrow L2
	add(f32, "nn", 9, 1000, 1100)
	s.dotOperands()
	s.skippedZeros()
	s.convertedWeights()
	s.compressedWeights()
	s.narrowDots()
	s.epilogues()
}

var dotOperands = []struct {
	name    string
	product func(b *builder) value
}{
	{"vectors", func(b *builder) value { return b.noise(45).matmul(b.noise(45)) }},
	{"outer", func(b *builder) value { return dot(b.noise(9), nil, nil, b.noise(21), nil, nil) }},
	{"batched", func(b *builder) value { return b.noise(5, 7, 11).batchMatmul(b.noise(5, 11, 19)) }},
	{"batched-large", func(b *builder) value { return b.noise(3, 50, 70).batchMatmul(b.noise(3, 70, 90)) }},
	{"batched-tiny", func(b *builder) value { return b.noise(300, 2, 3).batchMatmul(b.noise(300, 3, 2)) }},
	{"batched-vectors", func(b *builder) value { return b.noise(9, 1, 40).batchMatmul(b.noise(9, 40, 1)) }},
	{"batched-empty", func(b *builder) value { return b.noise(0, 7, 11).batchMatmul(b.noise(0, 11, 19)) }},
	{"batch-last", func(b *builder) value {
		return dot(b.noise(7, 11, 3), []int{1}, []int{2}, b.noise(19, 3, 11), []int{2}, []int{1})
	}},
	{"six-axes", func(b *builder) value {
		return dot(b.noise(2, 3, 4, 2, 5, 3), []int{4, 1}, []int{0, 5}, b.noise(3, 3, 6, 5, 2, 3), []int{3, 0}, []int{4, 1})
	}},
	{"shared-right", func(b *builder) value { return b.noise(3, 7, 11).batchMatmul(b.noise(11, 19).broadcast(3, 11, 19)) }},
	{"shared-left", func(b *builder) value { return b.noise(7, 11).broadcast(3, 7, 11).batchMatmul(b.noise(3, 11, 19)) }},
	{"broadcast-rows", func(b *builder) value { return b.noise(11).broadcast(7, 11).matmul(b.noise(19).broadcast(11, 19)) }},
	{"broadcast-columns", func(b *builder) value { return b.noise(7, 1).broadcast(7, 11).matmul(b.noise(11, 1).broadcast(11, 19)) }},
	{"sliced", func(b *builder) value {
		return b.noise(9, 30).slice(0, 2, 9, 1).slice(1, 19, 30, 1).matmul(b.noise(11, 40).slice(1, 5, 40, 1))
	}},
	{"stepped", func(b *builder) value {
		return b.noise(7, 21).slice(1, 0, 21, 2).matmul(b.noise(11, 55).slice(1, 0, 55, 3))
	}},
	{"reversed", func(b *builder) value { return b.noise(7, 11).reverse(0, 1).matmul(b.noise(11, 19).reverse(0, 1)) }},
	{"windows", func(b *builder) value {
		return b.noise(40).view([]int{30, 11}, 0, 1, 1).matmul(b.noise(29).view([]int{11, 19}, 10, -1, 1))
	}},
	{"windows-of-a-part", func(b *builder) value {
		unfolded := func(rows, places int) value {
			return b.noise(rows, 16).view([]int{places, 3, 16}, 0, 16, 16, 1).reshape(3*places, 16)
		}
		return unfolded(8, 6).matmul(unfolded(100, 20).t())
	}},
	{"uneven-views", func(b *builder) value {
		return b.noise(6, 35).t().reshape(10, 21).matmul(b.noise(9, 35).t().reshape(21, 15))
	}},
	{"computed", func(b *builder) value { return b.noise(7, 11).plus(1).matmul(b.noise(11, 19).mul(b.noise(19))) }},
	{"converted", func(b *builder) value {
		return b.inputOf(layouts.Bool, noise, 7, 11).convert(b.dtype).matmul(b.inputOf(layouts.Int64, whole(99), 11, 19).convert(b.dtype))
	}},
	{"iota", func(b *builder) value { return b.iota(1, 7, 11).matmul(b.noise(11, 19)).matmul(b.iota(0, 19, 3)) }},
	{"gram", func(b *builder) value { x := b.noise(21, 13); return x.matmul(x.t()) }},
	{"cube", func(b *builder) value { x := b.noise(21, 21); return x.matmul(x).matmul(x) }},
	{"product-on-the-right", func(b *builder) value { return b.noise(5, 9).matmul(b.product("nn", 9, 35, 11)) }},
}

func (s *suite) dotOperands() {
	for _, c := range dotOperands {
		s.add(path("dot", c.name), dotTypes, func(b *builder) { b.output(c.product(b)) })
	}
	for _, m := range []int{1, 23} {
		// Zero times infinity is NaN, so neither padding nor a zero weight may be taken lightly.
		s.add(path("dot/special", m), floats, func(b *builder) {
			data := oneIn(50, nonFinite, whole(2))
			b.output(b.input(whole(2), m, 13).matmul(b.input(data, 13, 37)), b.input(data, m, 13).matmul(b.input(whole(2), 37, 13).t()))
		})
	}
}

// convertedWeights are stored in another type than the product's. Smaller ones are widened as they are loaded.
func (s *suite) convertedWeights() {
	for _, t := range dotTypes {
		others := filter(allTypes, func(u layouts.DType) bool { return u != t })
		for _, m := range []int{1, 5, 37} {
			s.add(path("dot/converted-to", t, m), others, func(b *builder) {
				x := b.inputOf(t, whole(9), m, 41)
				b.output(x.matmul(b.noise(41, 67).convert(t)), x.matmul(b.noise(35, 41).convert(t).t()).add(b.inputOf(t, noise, 35)))
			})
		}
	}
	for _, size := range [][3]int{{2, 1000, 1100}, {40, 130, 1100}} {
		s.add(path("dot/widened", size), []layouts.DType{layouts.Int8, layouts.BFloat16}, func(b *builder) {
			m, n, k := size[0], size[1], size[2]
			b.output(b.inputOf(layouts.Float32, whole(3), m, k).matmul(b.input(whole(99), k, n).convert(layouts.Float32)))
		})
	}
}

// epilogues take a product x of m rows and n columns.
var epilogues = []struct {
	name  string
	types []layouts.DType
	use   func(b *builder, x value, m, n int)
}{
	{"bias-relu", dotTypes, func(b *builder, x value, _, n int) { b.output(x.add(b.noise(n)).relu()) }},
	{"row-scale", dotTypes, func(b *builder, x value, m, _ int) { b.output(x.mul(b.noise(m, 1)).sub(b.noise())) }},
	{"residual", dotTypes, func(b *builder, x value, m, n int) { b.output(b.noise(m, n).sub(x)) }},
	{"transposed-residual", f32, func(b *builder, x value, m, n int) { b.output(x.add(b.noise(n, m).t())) }},
	{"heavy", floats, func(b *builder, x value, _, n int) {
		x = x.times(0.1).add(b.noise(n))
		b.output(x.tanh().add(apply(graph.OpErf, x)).mul(x.silu()).add(apply(graph.OpCos, x)))
	}},
	{"many-operands", f32, func(b *builder, x value, m, n int) {
		for range 10 {
			x = x.add(b.noise(n)).sub(b.noise(m, n))
		}
		b.output(x)
	}},
	{"masked", f32, func(b *builder, x value, m, n int) {
		b.output(b.inputOf(layouts.Bool, noise, m, n).pick(x, b.iota(0, m, n).sub(b.iota(1, m, n))))
	}},
	{"retyped", dotTypes, func(b *builder, x value, _, n int) {
		b.output(x.less(b.noise(n)), x.convert(layouts.Float64).plus(1), x.convert(layouts.Float32))
	}},
	{"several-outputs", f32, func(b *builder, x value, _, n int) { b.output(x.relu(), x, x.add(b.noise(n))) }},
	{"several-consumers", f32, func(b *builder, x value, _, n int) { b.output(x.sum(0), x.relu().matmul(b.noise(n, 5)), x.t()) }},
	{"transposed", f32, func(b *builder, x value, m, _ int) { b.output(x.t().add(b.noise(m))) }},
	{"flattened", f32, func(b *builder, x value, m, n int) { b.output(x.reshape(n, m).add(b.noise(m))) }},
	{"halves", f32, func(b *builder, x value, _, n int) { b.output(x.slice(1, 0, n/2, 1).mul(x.slice(1, n-n/2, n, 1))) }},
	{"mirrored", f32, func(b *builder, x value, _, _ int) { b.output(x.sub(x.reverse(0, 1).times(2))) }},
	{"repeated", f32, func(b *builder, x value, m, n int) { b.output(x.add(b.noise(2, m, n))) }},
	{"row-max", dotTypes, func(b *builder, x value, _, _ int) { b.output(x.reduce(graph.OpMax, 1)) }},
	{"softmax", f32, func(b *builder, x value, _, _ int) { b.output(x.times(0.125).softmax(1)) }},
	{"two-products", dotTypes, func(b *builder, x value, m, n int) { b.output(x.mul(b.product("nt", m, n, 9))) }},
}

func (s *suite) epilogues() {
	for _, e := range epilogues {
		for i, size := range [][3]int{{1, 70, 19}, {13, 37, 20}, {100, 130, 33}, {7, 21, 2500}} {
			types := e.types
			if i > 1 {
				types = f32
			}
			s.add(path("epilogue", e.name, size), types, func(b *builder) {
				e.use(b, b.product("nn", size[0], size[1], size[2]), size[0], size[1])
			})
		}
	}
}
