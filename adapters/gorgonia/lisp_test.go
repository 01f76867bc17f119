package kiln_test

import (
	"maps"
	"testing"

	G "gorgonia.org/gorgonia"

	kiln "github.com/kiln/kiln/adapters/gorgonia"
)

func TestLispMachineMatchesGorgonias(t *testing.T) {
	build := func() (m *mlp) {
		m = &mlp{builder: newBuilder(G.Float64)}
		m.x, m.weights = m.signed(3, 4), G.Nodes{m.signed(4, 4), m.signed(3, 4)}
		m.hidden = must(G.Tanh(must(G.Mul(m.x, m.weights[0]))))
		m.prediction = must(G.Sigmoid(must(G.Add(must(G.Mul(m.hidden, m.weights[0])), m.weights[1]))))
		m.cost = must(G.Sum(must(G.Square(m.prediction))))
		return m
	}
	got, want := build(), build()
	nodes, solver := len(got.g.AllNodes()), G.NewVanillaSolver(G.WithLearnRate(0.1))
	for range 3 {
		ok(t, kiln.NewLispMachine(got.g).RunAll())
		ok(t, G.NewLispMachine(want.g).RunAll())
		for i, n := range got.g.AllNodes() {
			if n.IsVar() || n == got.cost || n == got.prediction {
				expectSame(t, n.Name(), n.Value(), want.g.AllNodes()[i].Value())
				expectSame(t, "the gradient of "+n.Name(), gradient(t, n), gradient(t, want.g.AllNodes()[i]))
			}
		}
		ok(t, solver.Step(G.NodesToValueGrads(got.weights)))
		ok(t, solver.Step(G.NodesToValueGrads(want.weights)))
	}
	if len(got.g.AllNodes()) != nodes {
		t.Error("the graph has gained nodes")
	}
	machine := kiln.NewLispMachine(got.g, G.TraceExec())
	ok(t, machine.Train(solver, G.NodesToValueGrads(got.weights)))
	ok(t, G.NewLispMachine(want.g).RunAll())
	ok(t, solver.Step(G.NodesToValueGrads(want.weights)))
	expectSame(t, "the hidden layer's gradient", gradient(t, got.hidden), gradient(t, want.hidden))
	expectSameWeights(t, got, want)
	if machine.UnbindAll(); got.cost.Value() != nil {
		t.Error("the cost is still bound")
	}
}

func TestLispMachineDifferentiatesAsGradDoes(t *testing.T) {
	formulas := differentiable()
	maps.Copy(formulas, layers())
	formulas["ctc"] = func(b *builder) *G.Node { return ctc(b, 1, 2, 3, 3) }
	formulas["dropout"] = func(b *builder) *G.Node { return must(G.Dropout(b.signed(3), 0)) }
	for name, build := range formulas {
		t.Run(name, func(t *testing.T) {
			got, want := newBuilder(G.Float64), newBuilder(G.Float64)
			must(G.Sum(must(G.Sin(build(got)))))
			differentiate(t, must(G.Sum(must(G.Sin(build(want))))), want.inputs...)
			run(t, kiln.NewMachine(want.g))
			run(t, kiln.NewLispMachine(got.g))
			for i, n := range got.inputs {
				expectSame(t, n.Name(), gradient(t, n), gradient(t, want.inputs[i]))
			}
		})
	}
}

func TestLispMachineOptions(t *testing.T) {
	b := newBuilder(G.Float32)
	x, idle := b.given([]float64{1, 2}, 2), b.given([]float64{1})
	y := must(G.Square(x))
	wantError(t, kiln.NewLispMachine(b.g).RunAll(), "not a scalar cost", "square")

	run(t, kiln.NewLispMachine(b.g, G.ExecuteFwdOnly(), G.LogFwd(), kiln.WithOptions("threads=1")))
	expect(t, "y", y.Value(), 1, 4)
	if _, err := x.Grad(); err == nil {
		t.Error("a forward run gave a gradient")
	}

	machine := kiln.NewLispMachine(b.g, G.WithManualGradient())
	machine.ForceCPU()
	run(t, machine)
	expect(t, "from ones", gradient(t, x), 2, 4)
	expect(t, "of an idle input", gradient(t, idle), 0)
	G.WithGrad(b.value([]float64{10, 100}, 2))(y)
	run(t, machine)
	expect(t, "with the given gradient added", gradient(t, x), 22, 404)

	must(G.Sum(y))
	must(G.Cube(idle))
	run(t, kiln.NewLispMachine(b.g, G.ExecuteBwdOnly()))
	expect(t, "from the first root", gradient(t, x), 24, 408)
	expect(t, "from the second", gradient(t, idle), 3)
}

func TestLispMachineCountsARootWithinAnother(t *testing.T) {
	b := newBuilder(G.Float64)
	x := b.given([]float64{1, 2}, 2)
	inner := must(G.Sum(must(G.Square(x))))
	run(t, kiln.NewLispMachine(b.g.SubgraphRoots(inner, must(G.Square(inner)))))
	expect(t, "the gradient", gradient(t, x), 2*(1+10), 4*(1+10))
}
