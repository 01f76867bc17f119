package kiln_test

import (
	"errors"
	"fmt"
	"math"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	kiln "github.com/kiln/kiln/adapters/gorgonia"
)

// newTrainee is an MLP with gradients, and with two scalars among its weights, of which one starts at 0.
func newTrainee(t *testing.T, dtype tensor.Dtype) (*mlp, []G.ValueGrad) {
	t.Helper()
	m := newMLP(dtype)
	gain, offset := m.given([]float64{-0.5}), m.given([]float64{0})
	miss := must(G.Sub(must(G.Add(must(G.Mul(m.prediction, gain)), offset)), m.constant(0.3)))
	m.cost = must(G.Add(m.cost, must(G.Mean(must(G.Square(miss))))))
	m.weights = append(m.weights, gain, offset)
	differentiate(t, m.cost, m.weights...)
	return m, G.NodesToValueGrads(m.weights)
}

func expectSameWeights(t *testing.T, got, want *mlp) {
	t.Helper()
	for i, w := range got.weights {
		expectSame(t, w.Name(), w.Value(), want.weights[i].Value())
	}
}

var stockSolvers = map[string]func(...G.SolverOpt) G.Solver{
	"Vanilla":  func(opts ...G.SolverOpt) G.Solver { return G.NewVanillaSolver(opts...) },
	"Momentum": func(opts ...G.SolverOpt) G.Solver { return G.NewMomentum(opts...) },
	"RMSProp":  func(opts ...G.SolverOpt) G.Solver { return G.NewRMSPropSolver(opts...) },
	"Adam":     func(opts ...G.SolverOpt) G.Solver { return G.NewAdamSolver(opts...) },
}

func TestCompiledSolversMatchTheStockOnes(t *testing.T) {
	options := map[string][]G.SolverOpt{
		"defaults": nil,
		"all": {G.WithClip(0.002), G.WithL1Reg(0.001), G.WithL2Reg(0.01), G.WithBatchSize(3),
			G.WithBeta1(0.8), G.WithBeta2(0.95), G.WithEps(1e-4), G.WithRho(0.9), G.WithMomentum(0.7)},
		"no clip or batch": {G.WithClip(0), G.WithL1Reg(0), G.WithL2Reg(0.1), G.WithBatchSize(0.5)},
	}
	for _, dtype := range []tensor.Dtype{G.Float32, G.Float64} {
		for name, newSolver := range stockSolvers {
			for choice, opts := range options {
				t.Run(fmt.Sprint(dtype, "/", name, "/", choice), func(t *testing.T) {
					got, gotModel := newTrainee(t, dtype)
					want, wantModel := newTrainee(t, dtype)
					machine, tape := kiln.NewMachine(got.g), G.NewTapeMachine(want.g, G.BindDualValues(want.weights...))
					gotSolver, wantSolver := newSolver(opts...), newSolver(opts...)
					for step := range 50 {
						ok(t, machine.Train(gotSolver, gotModel))
						run(t, tape)
						ok(t, wantSolver.Step(wantModel))
						rate := G.WithLearnRate(0.02 / float64(step+5))
						rate(gotSolver)
						rate(wantSolver)
					}
					expectSameWeights(t, got, want)
				})
			}
		}
	}
}

// The solver holds all the state, so the ways to take a step can be mixed at will.
func TestWaysToStepMix(t *testing.T) {
	stockSolvers := map[string]func(...G.SolverOpt) G.Solver{"Adam": stockSolvers["Adam"],
		"AdaGrad": func(opts ...G.SolverOpt) G.Solver { return G.NewAdaGradSolver(opts...) }}
	for name, newSolver := range stockSolvers {
		for _, dual := range []bool{true, false} {
			t.Run(fmt.Sprint(name, " dual=", dual), func(t *testing.T) {
				got, gotModel := newTrainee(t, G.Float64)
				want, wantModel := newTrainee(t, G.Float64)
				newMachine := func(m *mlp) *kiln.Machine {
					if dual {
						return kiln.NewMachine(m.g, G.BindDualValues(m.weights...))
					}
					return kiln.NewMachine(m.g)
				}
				machine, plain, gotSolver, wantSolver := newMachine(got), newMachine(want), newSolver(), newSolver()
				for step := range 15 {
					switch step % 5 {
					case 0:
						ok(t, machine.Train(gotSolver, gotModel))
					case 1:
						ok(t, newMachine(got).Train(gotSolver, gotModel))
					case 2:
						run(t, machine)
						ok(t, gotSolver.Step(gotModel))
					case 3:
						run(t, machine)
						ok(t, machine.Step(gotSolver, gotModel))
						expect(t, "a used gradient", gradient(t, got.weights[5]), 0, 0, 0, 0)
					case 4:
						run(t, machine)
						run(t, plain)
						ok(t, machine.Train(gotSolver, gotModel))
					}
					run(t, plain)
					ok(t, wantSolver.Step(wantModel))
					expectSame(t, "cost", got.cost.Value(), want.cost.Value())
				}
				expectSameWeights(t, got, want)
			})
		}
	}
}

func TestTrainUpdatesViewsAndSeesChanges(t *testing.T) {
	b := newBuilder(G.Float32)
	w, other := b.signed(2), b.given([]float64{5, 7}, 2)
	table := b.value([]float64{1, 2, 3, 4}, 2, 2)
	column, err := table.(*tensor.Dense).Slice(nil, G.S(1))
	ok(t, err)
	ok(t, G.Let(w, column))
	var before G.Value
	G.Read(w, &before)
	differentiate(t, must(G.Mul(w, other)), w, other)
	machine, solver, model := kiln.NewMachine(b.g), G.NewVanillaSolver(G.WithLearnRate(1)), []G.ValueGrad{w}
	ok(t, machine.Train(solver, model))
	expect(t, "the table", table, 1, -3, 3, -3)
	expect(t, "what was read", before, 2, 4)
	expect(t, "the gradient of what is not trained", gradient(t, other), 2, 4)

	G.WithClip(6)(solver)
	ok(t, machine.Let(w, b.value([]float64{0, 0}, 2)))
	ok(t, machine.Train(solver, model))
	expect(t, "the new weights", w.Value(), -5, -6)
	ok(t, machine.Train(solver, []G.ValueGrad{other, other}))
	expect(t, "a weight that is listed twice", other.Value(), 10, 13)
}

// faulty is an op that gives its operand back, until it is told to fail.
type faulty struct {
	G.Op
	err *error
}

func (f faulty) Do(values ...G.Value) (G.Value, error) { return values[0], *f.err }
func (f faulty) String() string                        { return "faulty" }

func TestFailedStepChangesNothing(t *testing.T) {
	type trial struct {
		*mlp
		model   []G.ValueGrad
		extra   *G.Node
		fault   error
		machine *kiln.Machine
		solver  G.Solver
	}
	newTrial := func() *trial {
		x := &trial{solver: G.NewAdamSolver()}
		x.mlp, x.model = newTrainee(t, G.Float32)
		x.extra = x.given([]float64{1})
		log := must(G.Log(x.extra))
		must(G.ApplyOp(faulty{log.Op(), &x.fault}, log))
		x.machine = kiln.NewMachine(x.g, G.WithNaNWatch(), G.BindDualValues(x.weights...))
		run(t, x.machine)
		return x
	}
	got, want := newTrial(), newTrial()
	for cause, spoil := range map[string]func(){
		"NaN":     func() { ok(t, G.Let(got.extra, float32(-1))) },
		"float64": func() { ok(t, G.Let(got.extra, math.Pi)) },
		"refused": func() { got.fault = errors.New("refused") },
	} {
		spoil()
		wantError(t, got.machine.Train(got.solver, got.model), cause)
		wantError(t, got.machine.RunAll(), cause)
		expectSameWeights(t, got.mlp, want.mlp)
		got.fault = G.Let(got.extra, float32(1))
		ok(t, got.machine.Train(got.solver, got.model))
		ok(t, want.machine.Train(want.solver, want.model))
		expectSameWeights(t, got.mlp, want.mlp)
	}
	wantError(t, got.machine.Train(got.solver, []G.ValueGrad{got.x}), "the gradient of", got.x.Name())
	wantError(t, got.machine.Train(got.solver, got.model[1:]), "the solver's state", got.weights[1].Name())
	wantError(t, got.machine.Train(nil, got.model), "nil")
	wantError(t, got.machine.Train(got.solver, []G.ValueGrad{nil}), "nil")
	expectSameWeights(t, got.mlp, want.mlp)
}
