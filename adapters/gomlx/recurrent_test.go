package gomlx_test

import (
	"strings"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/gomlx/core/autodiff"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/ml/layers/lstm"
)

const sequences, steps, features, hidden = 13, 5, 7, 36

var (
	lstmOperands = [][]int{{sequences, steps, features}, {2, 4, hidden, features}, {2, 4, hidden, hidden}, {2, 8, hidden}}
	gruOperands  = [][]int{{steps, sequences, features}, {features, 3 * hidden}, {hidden, 3 * hidden}, {1, 3 * hidden}, {sequences, hidden}}
)

func gruStep(x []*node, input, h *node) *node {
	third := func(x *node, i int) *node {
		return graph.Slice(x, graph.AxisRange(), graph.AxisRange(i*hidden, (i+1)*hidden))
	}
	a, b := graph.MatMul(graph.Squeeze(input, 0), x[1]), graph.Add(graph.MatMul(h, x[2]), x[3])
	keep, reset := graph.Sigmoid(graph.Add(third(a, 0), third(b, 0))), graph.Sigmoid(graph.Add(third(a, 1), third(b, 1)))
	return graph.Add(graph.Mul(keep, h), graph.Mul(graph.OneMinus(keep), graph.Tanh(graph.Add(third(a, 2), graph.Mul(reset, third(b, 2))))))
}

func unrolledGRU(x []*node) *node {
	h := x[4]
	for step := range steps {
		h = gruStep(x, graph.Slice(x[0], graph.AxisElem(step)), h)
	}
	return h
}

func TestRecurrentGradients(t *testing.T) {
	t.Run("LSTM", func(t *testing.T) {
		wantGradients(t, func(x []*node) *node {
			all, _, _ := lstm.NewWithWeights(x[0], x[1], x[2], x[3], nil).Direction(lstm.DirBidirectional).Done()
			return graph.DivScalar(all, 4)
		}, lstmOperands...)
	})
	t.Run("GRU", func(t *testing.T) {
		wantGradients(t, func(x []*node) *node { return graph.DivScalar(unrolledGRU(x), 4) }, gruOperands...)
	})
}

func TestRecurrentNetsInAWhile(t *testing.T) {
	ragged := func(inWhile bool) func([]*node) []*node {
		return func(x []*node) []*node {
			lengths := graph.AddScalar(graph.ModScalar(graph.IotaFull(x[0].Graph(), shapes.Make(dtypes.Int32, sequences)), steps), 1)
			all, h, cell := lstm.NewWithWeights(x[0], x[1], x[2], x[3], nil).Direction(lstm.DirBidirectional).Ragged(lengths).UseWhileLoop(inWhile).Done()
			return []*node{all, h, cell}
		}
	}
	gru := func(x []*node) []*node {
		g := x[0].Graph()
		state := func(g *graph.Graph) (step, h *node) {
			return graph.Parameter(g, "step", shapes.Make(dtypes.Int32)), graph.Parameter(g, "h", x[4].Shape())
		}
		return graph.While(graph.NewClosure(g, func(g *graph.Graph) []*node {
			step, _ := state(g)
			return []*node{graph.LessThan(step, graph.Const(g, int32(steps)))}
		}), graph.NewClosure(g, func(g *graph.Graph) []*node {
			step, h := state(g)
			zero := graph.ZerosLike(step)
			return []*node{graph.AddScalar(step, 1), gruStep(x, graph.DynamicSlice(x[0], []*node{step, zero, zero}, []int{1, sequences, features}), h)}
		}), graph.Const(g, int32(0)), x[4])[1:]
	}
	forLSTM, forGRU := waves(lstmOperands...), waves(gruOperands...)
	wantLSTM := must(graph.CallOnceN(goBackend, ragged(false), forLSTM...))
	wantGRU := must(graph.CallOnceN(goBackend, func(x []*node) []*node { return []*node{unrolledGRU(x)} }, forGRU...))
	onISAs(t, []string{"avx2", "avx512bf16"}, func(t *testing.T, b compute.Backend) {
		wantClose(t, must(graph.CallOnceN(b, ragged(true), forLSTM...)), wantLSTM)
		wantClose(t, must(graph.CallOnceN(b, gru, forGRU...)), wantGRU)
		_, err := graph.CallOnceN(b, func(x []*node) []*node { return autodiff.Gradient(graph.ReduceAllSum(gru(x)[0]), x[4]) }, forGRU...)
		if err == nil || !strings.Contains(err.Error(), "no gradient is defined") {
			t.Errorf("the docs say that GoMLX cannot differentiate a While, and it says %v", err)
		}
	})
}
