package kiln_test

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	kiln "github.com/kiln/kiln/adapters/gorgonia"
)

func TestGraphsOfOneStructureShareTheirCode(t *testing.T) {
	compiled := func(want, factor float64, from int, opts ...G.VMOpt) any {
		b := newBuilder(G.Float32)
		y := must(G.Mul(must(G.Slice(b.given([]float64{want / factor, want / factor}, 2), G.S(from))), b.constant(factor)))
		machine := kiln.NewMachine(b.g, opts...)
		run(t, machine)
		expect(t, "y", y.Value(), want)
		return machine.Executables()
	}
	first := compiled(6, 2, 0)
	if compiled(8, 2, 0) != first {
		t.Error("the same graph was compiled again")
	}
	if off := kiln.WithOptions("schedules=off,tune=off"); compiled(6, 2, 0, off) != compiled(8, 2, 0, off) {
		t.Error("with no file of schedules, the same graph was compiled again")
	}
	if slices.Contains([]any{compiled(6, 3, 0), compiled(6, 2, 1), compiled(6, 2, 0, kiln.WithOptions("fusion=off")),
		compiled(6, 2, 0, kiln.WithOptions("frozen")), compiled(6, 2, 0, G.WithNaNWatch())}, first) {
		t.Error("another graph or option got the same code")
	}
}

func TestSharedCodeCallsEachMachinesOwnOps(t *testing.T) {
	faults, machines := []error{errors.New("first"), errors.New("second")}, []*kiln.Machine{}
	for i := range faults {
		b := newBuilder(G.Float32)
		y := must(G.Neg(b.signed(2)))
		must(G.ApplyOp(faulty{y.Op(), &faults[i]}, y))
		machines = append(machines, kiln.NewMachine(b.g))
	}
	for i, machine := range machines {
		wantError(t, machine.RunAll(), faults[i].Error())
	}
	if machines[0].Executables() != machines[1].Executables() {
		t.Error("the same graph was compiled again")
	}
}

func TestNewSettingsCompileNothing(t *testing.T) {
	m, model := newTrainee(t, G.Float32)
	machine, solver := kiln.NewMachine(m.g), G.NewAdamSolver(G.WithClip(1), G.WithL2Reg(0.1))
	ok(t, machine.Train(solver, model))
	first := machine.Executables()
	for _, opt := range []G.SolverOpt{G.WithLearnRate(0.3), G.WithClip(0), G.WithL2Reg(0.2), G.WithBatchSize(7), G.WithBeta1(0.5), G.WithEps(1)} {
		opt(solver)
	}
	ok(t, machine.Train(solver, model))
	if machine.Executables() != first {
		t.Error("the step was compiled again")
	}
}

const side = 40

func filled(x float32) *tensor.Dense {
	return tensor.New(tensor.WithShape(side, side), tensor.WithBacking(slices.Repeat([]float32{x}, side*side)))
}

func corner(v G.Value) float32 { return v.Data().([]float32)[0] }

// A frozen operand shows itself here by missing a change in place.
func TestWhatIsFrozen(t *testing.T) {
	for name, c := range map[string]struct {
		option func(w, x, constant *G.Node) G.VMOpt
		want   [3]float32
	}{
		"nothing":    {func(_, _, _ *G.Node) G.VMOpt { return kiln.WithOptions("") }, [3]float32{2, 2, 2}},
		"the option": {func(_, _, _ *G.Node) G.VMOpt { return kiln.WithOptions("frozen") }, [3]float32{1, 2, 1}},
		"by name":    {func(_, x, constant *G.Node) G.VMOpt { return kiln.Frozen(x, constant) }, [3]float32{2, 1, 1}},
	} {
		g, values := G.NewGraph(), []*tensor.Dense{filled(1), filled(1), filled(1)}
		left, w := G.NodeFromAny(g, filled(1.0/side), G.WithName("left")), G.NodeFromAny(g, values[0], G.WithName("w"))
		x, constant := G.NewMatrix(g, G.Float32, G.WithShape(side, side), G.WithName("x")), G.NewConstant(values[2], G.WithName("c"))
		products := G.Nodes{must(G.Mul(left, w)), must(G.Mul(left, x)), must(G.Mul(left, constant))}
		machine := kiln.NewMachine(g, c.option(w, x, constant))
		ok(t, G.Let(x, values[1]))
		run(t, machine)
		for _, v := range values {
			ok(t, v.Memset(float32(2)))
		}
		run(t, machine)
		for i, y := range products {
			expect(t, name, G.NewF32(corner(y.Value())), float64(c.want[i]))
		}
		transposed := filled(3)
		ok(t, transposed.T())
		ok(t, errors.Join(G.Let(w, transposed), G.Let(x, filled(4))))
		run(t, machine)
		expect(t, name+", rebound", tensor.New(tensor.WithBacking([]float32{corner(products[0].Value()), corner(products[1].Value())})), 3, 4)
		wantError(t, kiln.NewMachine(g, kiln.Frozen(products[0])).RunAll(), "cannot be frozen")
	}
}

func TestWeightsThatTheGraphChangesAreNotFrozen(t *testing.T) {
	got, gotModel := newTrainee(t, G.Float64)
	want, wantModel := newTrainee(t, G.Float64)
	frozen, plain, solver := kiln.NewMachine(got.g, kiln.WithOptions("frozen")), kiln.NewMachine(want.g), G.NewVanillaSolver(G.WithLearnRate(0.1))
	for range 3 {
		run(t, frozen)
		ok(t, errors.Join(solver.Step(gotModel), plain.Train(solver, wantModel)))
	}
	expectSameWeights(t, got, want)
}

func TestMachinesShareWeightsAcrossGoroutines(t *testing.T) {
	weights := filled(0.5)
	var requests sync.WaitGroup
	for i := range 12 {
		requests.Go(func() {
			g := G.NewGraph()
			w, x := G.NodeFromAny(g, weights, G.WithName("w")), G.NodeFromAny(g, filled(float32(i)), G.WithName("x"))
			y, opt := must(G.Mul(x, w)), kiln.Frozen(w)
			switch i % 3 {
			case 1:
				opt = kiln.Frozen()
			case 2:
				differentiate(t, must(G.Sum(y)), w)
			}
			if err := kiln.NewMachine(g, opt).RunAll(); err != nil {
				t.Error(err)
			} else if got := corner(y.Value()); got != float32(i)*side/2 {
				t.Errorf("request %d got %v", i, got)
			}
		})
	}
	requests.Wait()
	if kiln.FrozenTensors() == 0 {
		t.Error("the packed weights went with their machines")
	}
	runtime.KeepAlive(weights)
	for deadline := time.Now().Add(10 * time.Second); kiln.FrozenTensors() > 0; runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatal("the packed weights outlive their tensor")
		}
	}
}

func TestTrainingLeavesTheHeapFlat(t *testing.T) {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // empties the pools
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	m, model := newTrainee(t, G.Float32)
	machine, solver := kiln.NewMachine(m.g, G.BindDualValues(m.weights...)), G.NewAdamSolver()
	train := func(steps int) {
		for step := range steps {
			ok(t, G.Let(m.x, m.x.Value().(*tensor.Dense).Clone()))
			switch step % 100 {
			case 0:
				machine = kiln.NewMachine(m.g, G.BindDualValues(m.weights...))
				fallthrough
			case 10, 20, 30:
				run(t, machine)
				ok(t, solver.Step(model))
			default:
				ok(t, machine.Train(solver, model))
			}
		}
	}
	train(200)
	before := heap()
	train(10_000)
	if growth := heap() - before; growth > 64<<10 {
		t.Errorf("the heap grew by %d bytes", growth)
	}
	runtime.KeepAlive(machine)
}
