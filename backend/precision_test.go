package backend_test

import (
	"errors"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/quant"
	"github.com/kiln/kiln/layouts"
)

// precisions has the range of each option's relative error on normal numbers.
// The lower bound shows that it took effect.
var precisions = []struct {
	options     string
	least, most float64
}{
	{"weights=bf16", 0.001, 0.002},
	{"weights=int8", 0.004, 0.008},
	{"weights=int4", 0.07, 0.09},
	{"math=bf16", 0.002, 0.003},
	{"math=int8", 0.007, 0.012},
	{"weights=int8,math=bf16", 0.004, 0.008},
	{"weights=int4,math=bf16", 0.07, 0.09},
	{"weights=int4,math=int8", 0.07, 0.09},
}

func normal(seed uint64, size int) []float32 {
	random, flat := rand.New(rand.NewPCG(seed, 0)), make([]float32, size)
	for i := range flat {
		flat[i] = float32(random.NormFloat64())
	}
	return flat
}

// product multiplies row-major matrices that share a depth.
func product(x, w []float32, depth int) []float32 {
	columns := len(w) / depth
	result := make([]float32, len(x)/depth*columns)
	for i := range result {
		for k := range depth {
			result[i] += x[i/columns*depth+k] * w[k*columns+i%columns]
		}
	}
	return result
}

func relativeError(got, want []float32) float64 {
	var wrong, total float64
	for i, w := range want {
		wrong, total = wrong+math.Pow(float64(got[i])-float64(w), 2), total+math.Pow(float64(w), 2)
	}
	return math.Sqrt(wrong / total)
}

func wantErrorWithin(t *testing.T, got *backend.Buffer, want []float32, least, most float64) {
	t.Helper()
	e := relativeError(must(backend.Data[float32](got)), want)
	if t.Logf("the relative error is %.2g", e); !(least <= e && e <= most) {
		t.Errorf("it should be from %v to %v", least, most)
	}
}

func compileWith(options string, outputs ...*graph.Node) (*backend.Executable, error) {
	return backend.Compile(outputs[0].Graph(), outputs, must(backend.ParseOptions(options)))
}

func TestOptionsNarrowConstantAndFrozenWeights(t *testing.T) {
	for i, p := range precisions {
		for j, size := range [][3]int{{1, 128, 400}, {37, 203, 77}} {
			rows, depth, columns := size[0], size[1], size[2]
			t.Run(fmt.Sprint(p.options, size), func(t *testing.T) {
				x, w, g := normal(1, rows*depth), normal(2, depth*columns), graph.New()
				left, weights := g.Parameter("x", f32(rows, depth)), g.FrozenParameter("w", f32(depth, columns))
				if (i+j)%2 == 0 {
					weights = graph.Const(g, w, depth, columns)
				}
				exe := must(compileWith(p.options, graph.MatMul(left, weights)))
				got := must(exe.Run(must(backend.Wrap(x, rows, depth)), must(backend.Wrap(w, depth, columns))))[0]
				wantErrorWithin(t, got, product(x, w, depth), p.least, p.most)
				if n := exe.Stats().Compressed; n != 1 {
					t.Errorf("%d matrices are compressed", n)
				}
			})
		}
	}
}

func TestWeightsAreFoundWhereverTheyLie(t *testing.T) {
	const rows, depth, columns = 6, 96, 96
	x, w := normal(1, rows*depth), normal(2, depth*columns)
	flip := func(x *graph.Node) *graph.Node { return graph.Transpose(x, 1, 0) }
	inType := func(t layouts.DType) func(x, w *graph.Node) *graph.Node {
		return func(x, w *graph.Node) *graph.Node {
			return graph.Convert(graph.MatMul(graph.Convert(x, t), graph.Convert(w, t)), layouts.Float32)
		}
	}
	batched := func(x, w *graph.Node) *graph.Node { return graph.Dot(x, []int{2}, []int{0}, w, []int{1}, []int{0}) }
	for name, build := range map[string]func(x, w *graph.Node) *graph.Node{
		"on the left": func(x, w *graph.Node) *graph.Node { return flip(graph.MatMul(flip(w), flip(x))) },
		"scaled":      func(x, w *graph.Node) *graph.Node { return graph.MatMul(x, plus(plus(w, 1), -1)) },
		"f64":         inType(layouts.Float64),
		"bf16":        inType(layouts.BFloat16),
		"broadcast": func(x, w *graph.Node) *graph.Node {
			return batched(graph.Reshape(x, 2, rows/2, depth), graph.Broadcast(w, 2, depth, columns))
		},
		"a batch": func(x, w *graph.Node) *graph.Node {
			halves := batched(graph.Transpose(graph.Reshape(x, rows, 2, depth/2), 1, 0, 2), graph.Reshape(w, 2, depth/2, columns))
			return graph.Reduce(graph.OpAdd, halves, 0)
		},
		"in a loop": func(x, w *graph.Node) *graph.Node {
			return repeat(x.Graph().Scalar(layouts.Int32, 1), nodes{x, w}, func(_ *graph.Node, s nodes) nodes { return nodes{graph.MatMul(s[0], s[1]), s[1]} })[0]
		},
	} {
		for i, p := range []int{1, 2, 4, 7} {
			t.Run(name+" "+precisions[p].options, func(t *testing.T) {
				g := graph.New()
				left, weights := g.Parameter("x", f32(rows, depth)), g.FrozenParameter("w", f32(depth, columns))
				if i%2 == len(name)%2 {
					weights = graph.Const(g, w, depth, columns)
				}
				exe := must(compileWith(precisions[p].options, build(left, weights)))
				got := must(exe.Run(must(backend.Wrap(x, rows, depth)), must(backend.Wrap(w, depth, columns))))[0]
				wantErrorWithin(t, got, product(x, w, depth), 0.004, precisions[p].most)
			})
		}
	}
}

func TestWhatIsNotWeightsIsLeftAlone(t *testing.T) {
	var logged strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	backend.WarnAgain()
	const size = 64
	x, g := normal(1, size*size), graph.New()
	plain, tiny := g.Parameter("plain", f32(size, size)), normal(2, size*4)
	exe := must(compileWith("weights=int4,math=int8", graph.MatMul(plain, plain), graph.MatMul(plain, graph.Const(g, tiny, size, 4))))
	got := must(exe.Run(must(backend.Wrap(x, size, size))))
	wantErrorWithin(t, got[0], product(x, x, size), 0, 1e-6)
	wantErrorWithin(t, got[1], product(x, tiny, size), 0, 1e-6)
	wantError(t, errors.New(logged.String()), "weights=int4", `"plain"`, "frozen")
}

func TestLookupsInTiedWeightsAreExact(t *testing.T) {
	const size = 64
	w, g := normal(1, size*size), graph.New()
	table := g.Constant(backend.Spill(graph.Const(g, w, size, size).Literal))
	row := graph.TakeRows(table, g.Parameter("row", layouts.NewShape(layouts.Int32, 1)))
	got := must(must(compileWith("weights=int4", row, graph.MatMul(row, table))).Run(must(backend.Wrap([]int32{1}, 1))))
	wantErrorWithin(t, got[0], w[size:2*size], 0, 0)
	wantErrorWithin(t, got[1], product(w[size:2*size], w, size), 0.05, 0.11)
}

func TestMathNarrowsTheActivationsOfQuantisedWeights(t *testing.T) {
	const rows, depth, columns = 5, 128, 48
	x, codes, w := normal(1, rows*depth), make([]int8, depth*columns), normal(2, depth*columns)
	for i := range w {
		codes[i] = int8(20 * w[i])
		w[i] = float32(codes[i]) / 4
	}
	for _, group := range []int{32, depth} {
		g, scales := graph.New(), slices.Repeat([]float32{0.25}, depth/group*columns)
		m := quant.Matrix{Codes: graph.Const(g, codes, depth, columns), Scale: quant.Grid{Values: graph.Const(g, scales, len(scales)), Block: [2]int{group, 1}}}
		exe := must(compileWith("math=int8", quant.Dot(g.Parameter("x", f32(rows, depth)), m, 0)))
		wantErrorWithin(t, must(exe.Run(must(backend.Wrap(x, rows, depth))))[0], product(x, w, depth), 0.004, 0.008)
	}
}

func TestWeightsThatAreNotFiniteAreRefused(t *testing.T) {
	const size = 64
	for _, format := range []string{"bf16", "int8", "int4"} {
		g := graph.New()
		x := g.Parameter("x", f32(1, size))
		exe := must(compileWith("weights="+format, graph.MatMul(x, g.FrozenParameter("gate", f32(size, size)))))
		for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
			w := normal(1, size*size)
			w[1234] = float32(bad)
			_, err := exe.Run(filled(1, 1, size), must(backend.Wrap(w, size, size)))
			wantError(t, err, `"gate"`, "f32[64,64]", "NaN")
			_, err = compileWith("weights="+format, graph.MatMul(x, graph.Const(g, w, size, size)))
			if wantError(t, err, "constant f32[64,64]"); !errors.Is(err, quant.ErrNotFinite) {
				t.Errorf("%v is not ErrNotFinite", err)
			}
		}
	}
}

func TestEachRowHasItsOwnRange(t *testing.T) {
	const size = 64
	factors := []float64{1, math.NaN(), 1e-30, math.Inf(1), 1e30, 0}
	x, w := normal(1, len(factors)*size), normal(2, size*size)
	for i := range x {
		if f := factors[i/size]; f < math.MaxFloat32 || i%size == 7 {
			x[i] *= float32(f)
		}
	}
	clear(w[:size*32]) // whole groups of zeros
	want := product(x, w, size)
	for _, p := range precisions[3:] {
		g := graph.New()
		exe := must(compileWith(p.options, graph.MatMul(g.Parameter("x", f32(len(factors), size)), graph.Const(g, w, size, size))))
		got := must(backend.Data[float32](must(exe.Run(must(backend.Wrap(x, len(factors), size))))[0]))
		for i, f := range factors {
			row := got[i*size:][:size]
			switch e := relativeError(row, want[i*size:][:size]); {
			case f == 0 && slices.Equal(row, make([]float32, size)), e < 2*p.most:
			case !(f < math.MaxFloat32) && !slices.ContainsFunc(row, func(y float32) bool { return y-y == 0 }):
			default:
				t.Errorf("%s: the row times %v gives %v…", p.options, f, row[:4])
			}
		}
	}
}

func TestEachFormatOfAWeightIsKeptApart(t *testing.T) {
	const depth, columns = 128, 100
	x, w := normal(1, 4*depth), normal(2, depth*columns)
	constant, buffer := graph.Const(graph.New(), w, depth, columns).Literal, must(backend.Wrap(w, depth, columns))
	var kept []*backend.Executable
	for _, p := range precisions {
		g := graph.New()
		left := g.Parameter("x", f32(4, depth))
		exe := must(compileWith(p.options, graph.MatMul(left, g.Constant(constant)), graph.MatMul(left, g.FrozenParameter("w", buffer.Shape()))))
		for _, got := range must(exe.Run(must(backend.Wrap(x, 4, depth)), buffer)) {
			wantErrorWithin(t, got, product(x, w, depth), p.least, p.most)
		}
		kept = append(kept, exe)
	}
	runtime.KeepAlive(kept)
}
