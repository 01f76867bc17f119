package backend_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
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
	if e := relativeError(must(backend.Data[float32](got)), want); !(least <= e && e <= most) {
		t.Errorf("the relative error is %.2g, and should be from %v to %v", e, least, most)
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
