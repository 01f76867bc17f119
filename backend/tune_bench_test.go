package backend_test

import (
	"fmt"
	"io"
	"log"
	"math"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
)

var tunedWork = []struct {
	name   string
	build  func(m *model, d ...int) *graph.Node
	shapes [][]int
}{
	{"mlp", func(m *model, d ...int) *graph.Node {
		x := m.input(d[0], d[1])
		for i, width := range d[2:] {
			x = nn.Relu(graph.MatMul(x, m.constant(d[i+1], width)))
		}
		return x
	}, [][]int{{1, 1024, 1024}, {4, 1024, 1024}, {8, 1024, 1024}, {24, 1024, 1024}, {8, 4096, 2500}, {100, 300, 500}, {128, 768, 3072},
		{4096, 16, 512}, {256, 2048, 10}, {32, 13, 512, 256, 128}, {16, 1024, 1024, 1024, 1024}}},
	{"parameters", func(m *model, d ...int) *graph.Node { return graph.MatMul(m.input(d[0], d[1]), m.input(d[1], d[2])) },
		[][]int{{64, 64, 64}, {256, 256, 256}, {4, 2048, 2048}, {16, 1000, 1000}, {40, 512, 2048}}},
	{"transposed", func(m *model, d ...int) *graph.Node {
		return graph.MatMul(m.input(d[0], d[1]), graph.Transpose(m.input(d[2], d[1]), 1, 0))
	}, [][]int{{1, 2048, 2048}, {8, 1024, 1024}, {128, 512, 512}}},
	{"attention", func(m *model, d ...int) *graph.Node {
		return nn.Attention{Causal: d[2] > 128}.Apply(m.input(d...), m.input(d...), m.input(d...))
	}, [][]int{{2, 8, 128, 64}, {1, 8, 512, 64}}},
	{"convolution", func(m *model, d ...int) *graph.Node {
		return nn.Convolve(m.input(d...), m.constant(3, 3, d[3], d[3]), sameSize)
	},
		[][]int{{1, 28, 28, 128}}},
	{"softmax", func(m *model, d ...int) *graph.Node { return nn.Softmax(m.input(d...), 1) }, [][]int{{1024, 1024}, {4096, 128}, {128, 4096}, {4096, 10}}},
	{"norm", func(m *model, d ...int) *graph.Node { return nn.RMSNorm(m.input(d...), 1e-5, 1) }, [][]int{{512, 768}}},
	{"gelu", func(m *model, d ...int) *graph.Node { return nn.Gelu(m.input(d...)) }, [][]int{{256, 1024}}},
	{"rows", func(m *model, d ...int) *graph.Node { return graph.Reduce(graph.OpAdd, m.input(d...), 1) }, [][]int{{1000, 1000}, {100_000, 20}}},
	{"columns", func(m *model, d ...int) *graph.Node { return graph.Reduce(graph.OpAdd, m.input(d...), 0) }, [][]int{{1000, 1000}}},
	{"transpose", func(m *model, d ...int) *graph.Node { return graph.Transpose(m.input(d...), 1, 0) }, [][]int{{1000, 3000}}},
}

// BenchmarkCostModel gives the time with the cost model's schedules over that with tuned ones. Run it with -benchtime 1x.
func BenchmarkCostModel(b *testing.B) {
	defer log.SetOutput(log.Writer())
	log.SetOutput(io.Discard)
	var logs, count float64
	for _, work := range tunedWork {
		for _, shape := range work.shapes {
			b.Run(fmt.Sprint(work.name, shape), func(b *testing.B) {
				m := newModel(func(m *model) *graph.Node { return work.build(m, shape...) })
				plain, tuned := m.race(must(m.compile("")), must(m.compile("budget=300ms,tune="+filepath.Join(b.TempDir(), "tuned.txt"))))
				logs, count = logs+math.Log(plain/tuned), count+1
				b.ReportMetric(plain, "ns/op")
				b.ReportMetric(plain/tuned, "×tuned")
			})
		}
	}
	fmt.Printf("geometric mean: %.3f ×tuned\n", math.Exp(logs/count))
}

// race runs two executables by turns, and returns their median times.
func (m *model) race(x, y *backend.Executable) (float64, float64) {
	const turns, turn = 16, 2 * time.Millisecond
	outputs := must(x.Run(m.inputs...))
	var times [2][]time.Duration
	for i := range turns {
		for begun := time.Now(); time.Since(begun) < turn; {
			start := time.Now()
			must(0, [2]*backend.Executable{x, y}[i%2].RunInto(outputs, m.inputs))
			times[i%2] = append(times[i%2], time.Since(start))
		}
	}
	median := func(all []time.Duration) float64 { return float64(slices.Sorted(slices.Values(all))[len(all)/2]) }
	return median(times[0]), median(times[1])
}
