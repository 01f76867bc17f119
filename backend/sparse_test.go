package backend

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/targets"
	"github.com/kiln/kiln/internal/x86sim"
	"github.com/kiln/kiln/layouts"
)

// smallCaches is a target for which small weights lie beyond the caches.
type smallCaches struct{ target.Target }

func (s smallCaches) Description() target.Description {
	d := s.Target.Description()
	d.Name, d.L1, d.L2 = d.Name+"-small", 1<<10, 2<<10
	return d
}

// prunedMatrix has small whole numbers, of which a share are multiplied by zero.
func prunedMatrix(t layouts.DType, zeros float64, dims ...int) *Buffer {
	b, _ := NewBuffer(layouts.NewShape(t, dims...))
	random := rand.New(rand.NewPCG(1, 2))
	for i := 0; i < len(b.data); i += t.Size() {
		x := math.Copysign(float64(1+random.IntN(3)), random.Float64()-0.5)
		if random.Float64() < zeros {
			x *= 0
		}
		copy(b.data[i:][:t.Size()], layouts.Bytes([]uint64{t.Bits(x)}))
	}
	return b
}

// prunedProduct compiles x × wᵀ in a type, and returns the inputs to run it with.
func prunedProduct(tb testing.TB, x, w *Buffer, in layouts.DType, form string, opts Options) (*Executable, []*Buffer) {
	g := graph.New()
	parameter := g.Parameter
	if form == "frozen" {
		parameter = g.FrozenParameter
	}
	left, right := g.Parameter("x", x.shape), parameter("w", w.shape)
	if form == "constant" {
		literal, _ := graph.NewLiteral(w.shape, w.data)
		right = g.Constant(literal)
	}
	e, err := Compile(g, []*graph.Node{graph.Dot(graph.Convert(left, in), []int{1}, nil, graph.Convert(right, in), []int{1}, nil)}, opts)
	if err != nil {
		tb.Fatal(err)
	}
	return e, []*Buffer{x, w}
}

// sameNumbers compares results bit for bit, except that all NaNs are alike.
func sameNumbers(x, y *Buffer) bool {
	if x.shape.DType != layouts.Float32 {
		return bytes.Equal(x.data, y.data)
	}
	for i, a := range layouts.Elements[float32](x.data) {
		if b := layouts.Elements[float32](y.data)[i]; math.Float32bits(a) != math.Float32bits(b) && !(math.IsNaN(float64(a)) && math.IsNaN(float64(b))) {
			return false
		}
	}
	return true
}

var prunedTypes = []struct{ x, w, in layouts.DType }{
	{layouts.Float32, layouts.Float32, layouts.Float32},
	{layouts.BFloat16, layouts.BFloat16, layouts.Float32},
	{layouts.Float32, layouts.Float16, layouts.Float32},
	{layouts.Int8, layouts.Int8, layouts.Int32},
}

func TestSparseWeightsGiveTheDenseResults(t *testing.T) {
	used := map[string]bool{}
	// The simulators fault on any read outside a buffer.
	for _, on := range append(targets.Available()[1:], x86sim.AVX2, x86sim.AVX512, x86sim.AVX512BF16) {
		targets.Register(smallCaches{on})
		opts := Options{ISA: smallCaches{on}.Description().Name}
		for _, types := range prunedTypes {
			for i, size := range [][3]int{{1, 333, 257}, {2, 41, 2051}, {5, 200, 400}} {
				form, zeros := []string{"constant", "frozen"}[i%2], []float64{0.7, 0.9, 1}[i]
				x, w := prunedMatrix(types.x, 0, size[0], size[2]), prunedMatrix(types.w, zeros, size[1], size[2])
				if types.w.Is(layouts.Float) { // an infinity meets the zeros, and a NaN is kept
					copy(x.data[:types.x.Size()*min(i, 1)], layouts.Bytes([]uint64{types.x.Bits(math.Inf(1))}))
					copy(w.data[:types.w.Size()], layouts.Bytes([]uint64{types.w.Bits(math.NaN())}))
				}
				var results [2]*Buffer
				for j, form := range []string{"changing", form} {
					e, inputs := prunedProduct(t, x, w, types.in, form, opts)
					outputs, err := e.Run(inputs...)
					if err != nil {
						t.Fatal(err)
					}
					if results[j] = outputs[0]; e.pruned(inputs).stats.Sparse > 0 {
						used[fmt.Sprint(on.Description().Name, types.w, form)] = true
					}
				}
				if !sameNumbers(results[0], results[1]) {
					t.Errorf("%s: %v %s weights of %v give other results", opts.ISA, size, form, types.w)
				}
			}
		}
	}
	for on, types := range map[target.Target][]layouts.DType{
		x86sim.AVX2: {layouts.Float32}, x86sim.AVX512: {layouts.Float32, layouts.Float16}, x86sim.AVX512BF16: {layouts.BFloat16, layouts.Int8},
	} {
		for _, w := range types {
			if name := on.Description().Name; !used[fmt.Sprint(name, w, "frozen")] {
				t.Errorf("%s never had sparse weights of %v, only %v", name, w, used)
			}
		}
	}
}

func TestSparseWeightsInLargerGraphs(t *testing.T) {
	type leaf func(dims ...int) *graph.Node
	for name, build := range map[string]func(x, w leaf) *graph.Node{
		"gated": func(x, w leaf) *graph.Node {
			in := x(2, 100)
			return graph.MatMul(graph.Mul(graph.MatMul(in, w(100, 210)), graph.MatMul(in, w(100, 210))), w(210, 70))
		},
		"batch": func(x, w leaf) *graph.Node {
			return graph.Dot(x(3, 1, 90), []int{2}, []int{0}, w(3, 90, 150), []int{1}, []int{0})
		},
		"scaled halves": func(x, _ leaf) *graph.Node {
			in := x(1, 640)
			halves := graph.Const(in.Graph(), layouts.Elements[layouts.F16](prunedMatrix(layouts.Float16, 0.9, 640*150).data), 10, 64, 150)
			return graph.MatMul(in, graph.Reshape(graph.Mul(graph.Convert(halves, layouts.Float32), x(10, 64, 1)), 640, 150))
		},
	} {
		for _, on := range []target.Target{x86sim.AVX2, x86sim.AVX512} {
			targets.Register(smallCaches{on})
			var results []*Buffer
			for _, opts := range []Options{{ISA: "portable"}, {ISA: smallCaches{on}.Description().Name}} {
				g := graph.New()
				var inputs []*Buffer
				y := build(func(dims ...int) *graph.Node {
					inputs = append(inputs, prunedMatrix(layouts.Float32, 0, dims...))
					return g.Parameter("x", layouts.NewShape(layouts.Float32, dims...))
				}, func(dims ...int) *graph.Node {
					return graph.Const(g, layouts.Elements[float32](prunedMatrix(layouts.Float32, 0.7, dims...).data), dims...)
				})
				e, err := Compile(g, []*graph.Node{y}, opts)
				if err != nil {
					t.Fatal(err)
				}
				outputs, err := e.Run(inputs...)
				if results = append(results, outputs...); err != nil || on == x86sim.AVX512 && len(results) > 1 && e.stats.Sparse == 0 {
					t.Fatalf("%s on %s: %d sparse matrices, and %v", name, opts.ISA, e.stats.Sparse, err)
				}
			}
			if !sameNumbers(results[0], results[1]) {
				t.Errorf("%s on %s gives other results", name, on.Description().Name)
			}
		}
	}
}

func TestOnlyPrunedWeightsAreSparse(t *testing.T) {
	targets.Register(smallCaches{x86sim.AVX512})
	opts, x := Options{ISA: smallCaches{x86sim.AVX512}.Description().Name}, prunedMatrix(layouts.Float32, 0, 1, 200)
	dense, pruned := prunedMatrix(layouts.Float32, 0.2, 256, 200), prunedMatrix(layouts.Float32, 0.8, 256, 200)
	sparse := func(x, w *Buffer) Stats {
		e, _ := prunedProduct(t, x, w, layouts.Float32, "constant", opts)
		return e.Stats()
	}
	if stats := sparse(x, pruned); stats.Sparse != 1 || stats.WeightBytes > len(pruned.data)/3 {
		t.Errorf("pruned weights of %d bytes gave %+v", len(pruned.data), stats)
	}
	if sparse(x, dense).Sparse+sparse(prunedMatrix(layouts.Float32, 0, 40, 200), pruned).Sparse > 0 {
		t.Error("weights are sparse for too few zeros, or for many rows")
	}
	e, _ := prunedProduct(t, x, pruned, layouts.Float32, "frozen", opts)
	first := e.pruned([]*Buffer{x, pruned})
	if first == e || e.pruned([]*Buffer{x, dense}) != e || e.pruned([]*Buffer{x, pruned}) != first {
		t.Error("each frozen buffer should keep the executable that suits it")
	}
}

// BenchmarkPrunedWeights multiplies one row by 128 MiB of weights.
func BenchmarkPrunedWeights(b *testing.B) {
	for _, types := range prunedTypes {
		for _, zeros := range []float64{0, 0.5, 0.7, 0.9} {
			b.Run(fmt.Sprint(types.w, "/", zeros), func(b *testing.B) {
				const depth = 4096
				part := prunedMatrix(types.w, zeros, 256/types.w.Size(), depth)
				w := &Buffer{shape: layouts.NewShape(types.w, 128*part.shape.Dims[0], depth), data: bytes.Repeat(part.data, 128)}
				e, inputs := prunedProduct(b, prunedMatrix(types.x, 0, 1, depth), w, types.in, "constant", Options{})
				outputs, err := e.Run(inputs...)
				for err == nil && b.Loop() {
					err = e.RunInto(outputs, inputs)
				}
				if err != nil {
					b.Fatal(err)
				}
			})
		}
	}
}
