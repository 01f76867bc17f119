package kiln_test

import (
	"fmt"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	kiln "github.com/kiln/kiln/adapters/gorgonia"
)

type mlp struct {
	*builder
	x, hidden, prediction, cost *G.Node
	weights                     G.Nodes
}

// newMLP builds a classifier with its cost, and no gradients yet.
func newMLP(dtype tensor.Dtype) *mlp {
	m := &mlp{builder: newBuilder(dtype)}
	dense := func(x *G.Node, width int) *G.Node {
		w, bias := m.uniform(-0.5, 0.5, x.Shape()[1], width), m.uniform(-0.5, 0.5, 1, width)
		m.weights = append(m.weights, w, bias)
		return must(G.BroadcastAdd(must(G.Mul(x, w)), bias, nil, []byte{0}))
	}
	m.x = m.signed(13, 6)
	m.hidden = must(G.Tanh(dense(must(G.Rectify(dense(m.x, 17))), 9)))
	m.prediction = must(G.SoftMax(dense(m.hidden, 4)))
	m.cost = must(G.Mean(must(G.Square(must(G.Sub(m.prediction, m.uniform(0, 0.5, 13, 4)))))))
	return m
}

func TestTrainingMatchesTheTapeMachine(t *testing.T) {
	solvers := map[string]func() G.Solver{
		"Adam":    func() G.Solver { return G.NewAdamSolver() },
		"RMSProp": func() G.Solver { return G.NewRMSPropSolver(G.WithLearnRate(1e-3)) },
		"Vanilla": func() G.Solver { return G.NewVanillaSolver(G.WithLearnRate(0.5)) },
	}
	onEveryTarget(t, func(t *testing.T, dtype tensor.Dtype, isa G.VMOpt) {
		for name, newSolver := range solvers {
			for _, dual := range []bool{true, false} {
				t.Run(fmt.Sprint(name, " dual=", dual), func(t *testing.T) {
					got, want := newMLP(dtype), newMLP(dtype)
					differentiate(t, got.cost, got.weights...)
					differentiate(t, want.cost, want.weights...)
					var wantCost G.Value
					G.Read(want.cost, &wantCost)
					opts := []G.VMOpt{isa}
					if dual {
						opts = append(opts, G.BindDualValues(got.weights...))
					}
					machine, tape := kiln.NewMachine(got.g, opts...), G.NewTapeMachine(want.g, G.BindDualValues(want.weights...))
					gotSolver, wantSolver := newSolver(), newSolver()
					var costs []float64
					for step := range 50 {
						run(t, machine)
						run(t, tape)
						expectSame(t, fmt.Sprint("cost at step ", step), got.cost.Value(), wantCost)
						costs = append(costs, elements(t, got.cost.Value())...)
						ok(t, gotSolver.Step(G.NodesToValueGrads(got.weights)))
						ok(t, wantSolver.Step(G.NodesToValueGrads(want.weights)))
					}
					for i, w := range got.weights {
						expectSame(t, w.Name(), w.Value(), want.weights[i].Value())
					}
					if costs[49] > 0.9*costs[0] {
						t.Errorf("the cost only went from %v to %v", costs[0], costs[49])
					}
				})
			}
		}
	})
}

func TestGradientsAccumulateOnlyWhereAsked(t *testing.T) {
	b := newBuilder(G.Float32)
	x, y := b.given([]float64{1, 2}, 2), b.given([]float64{3, 4}, 2)
	gradients := differentiate(t, must(G.Mul(x, y)), x, y)
	own := b.value([]float64{100, 100}, 2)
	G.WithGrad(own)(x)

	machine := kiln.NewMachine(b.g, G.BindDualValues(x))
	run(t, machine)
	ok(t, machine.RunAll()) // does nothing without Reset
	run(t, machine)
	expect(t, "x's gradient", own, 106, 108)
	expect(t, "x's gradient node", gradients[0].Value(), 3, 4)
	expect(t, "y's gradient", gradient(t, y), 1, 2)

	run(t, kiln.NewMachine(b.g))
	expect(t, "x's gradient without BindDualValues", gradient(t, x), 3, 4)
	machine = kiln.NewMachine(b.g, G.BindDualValues())
	run(t, machine)
	run(t, machine)
	expect(t, "y's gradient with all inputs bound", gradient(t, y), 2, 4)
}

func TestGradientsOfTwoCosts(t *testing.T) {
	b := newBuilder(G.Float64)
	x := b.given([]float64{1, 2}, 2)
	first := differentiate(t, must(G.Sum(must(G.Square(x)))), x)
	second := differentiate(t, must(G.Sum(must(G.Cube(x)))), x)
	run(t, kiln.NewMachine(b.g))
	expect(t, "first", first[0].Value(), 2, 4)
	expect(t, "second", second[0].Value(), 3, 12)
}

func TestWhichNodesHaveValues(t *testing.T) {
	want := newMLP(G.Float32)
	differentiate(t, want.cost, want.weights...)
	run(t, G.NewTapeMachine(want.g, G.TraceExec()))

	m := newMLP(G.Float32)
	check := func(hidden bool, g *G.ExprGraph, opts ...G.VMOpt) {
		t.Helper()
		run(t, kiln.NewMachine(g, opts...))
		expectSame(t, "cost", m.cost.Value(), want.cost.Value())
		expectSame(t, "prediction", m.prediction.Value(), want.prediction.Value())
		if hidden {
			expectSame(t, "hidden layer", m.hidden.Value(), want.hidden.Value())
		} else if m.hidden.Value() != nil {
			t.Error("the hidden layer was not fused away")
		}
	}
	check(false, m.g)
	differentiate(t, m.cost, m.weights...)
	check(true, m.g, G.TraceExec(), G.WithWatchlist(m.hidden))
	check(true, m.g.SubgraphRoots(m.cost, m.hidden))
	check(true, m.g, G.BindDualValues(m.hidden))
	expectSame(t, "the hidden layer's gradient", gradient(t, m.hidden), gradient(t, want.hidden))

	check(false, m.g, G.BindDualValues())
	expectSame(t, "the prediction's gradient", gradient(t, m.prediction), gradient(t, want.prediction))
	for _, n := range m.g.AllNodes() {
		if n.Shape().Eq(m.x.Shape()) && n != m.x && n.Value() != nil {
			t.Errorf("%v, the unwanted gradient of the data, was computed", n)
		}
	}
	check(true, m.g, G.TraceExec())
	for i, n := range m.g.AllNodes() {
		expect(t, n.Name(), n.Value(), elements(t, want.g.AllNodes()[i].Value())...)
	}
}

func TestFittedLineShowsItsPrediction(t *testing.T) {
	b := newBuilder(G.Float32)
	slope, offset := b.given([]float64{2}), b.given([]float64{1})
	prediction := must(G.Add(must(G.Mul(b.given([]float64{1, 2}, 2), slope)), offset))
	differentiate(t, must(G.Mean(must(G.Square(must(G.Sub(prediction, b.given([]float64{2, 2}, 2))))))), slope, offset)
	run(t, kiln.NewMachine(b.g, G.BindDualValues(slope, offset)))
	expect(t, "prediction", prediction.Value(), 3, 5)
	expect(t, "the slope's gradient", gradient(t, slope), 7)
	expect(t, "the offset's gradient", gradient(t, offset), 4)
}
