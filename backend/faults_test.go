package backend_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/targets"
	"github.com/kiln/kiln/internal/x86sim"
	"github.com/kiln/kiln/layouts"
)

// faulty is a target that makes the compiler panic: at once if it has no vectors, and else on another goroutine.
type faulty struct{ description target.Description }

func (f faulty) Description() target.Description       { return f.description }
func (faulty) Compile(*ir.Func) (target.Kernel, error) { panic("planted") }

var faultyTargets = func() []faulty {
	late := x86sim.AVX512.Description()
	late.Name = "faulty-late"
	all := []faulty{{target.Description{Name: "faulty-early"}}, {late}}
	for _, t := range all {
		targets.Register(t)
	}
	return all
}()

func TestAPanicInTheCompilerBecomesASmallReport(t *testing.T) {
	f := family{"", 5, nextProduct}.grow(2000)
	// The second faulty target differs from this one only by its name, and must not be given its kernels.
	if _, err := backend.Compile(f.Graph, f.Outputs, backend.Options{ISA: x86sim.AVX512.Description().Name}); err != nil {
		t.Fatal(err)
	}
	for _, target := range faultyTargets {
		_, err := backend.Compile(f.Graph, f.Outputs, backend.Options{ISA: target.description.Name})
		if !errors.Is(err, backend.ErrInternal) || len(err.Error()) > 16<<10 {
			t.Fatalf("%s gives %v", target.description.Name, err)
		}
		for _, part := range []string{"\tat ", "isa=" + target.description.Name, "%0 f32[8,8] = parameter"} {
			if !strings.Contains(err.Error(), part) {
				t.Errorf("the report lacks %q:\n%v", part, err)
			}
		}
	}
}

func TestWritingToNodesGivesAnError(t *testing.T) {
	for name, spoil := range map[string]func(view, gather *graph.Node){
		"offset":  func(view, _ *graph.Node) { view.View.Offset = 1 << 30 },
		"stride":  func(view, _ *graph.Node) { view.View.Strides[0] = -5 },
		"dims":    func(view, _ *graph.Node) { view.Args[0].Shape.Dims[0] = 2 },
		"operand": func(view, _ *graph.Node) { view.Args[0] = nil },
		"cycle":   func(view, gather *graph.Node) { view.Args[0] = gather },
		"windows": func(_, gather *graph.Node) { gather.Windows = 1000 },
		"type":    func(_, gather *graph.Node) { gather.Shape.DType = layouts.Float64 },
		"kind":    func(_, gather *graph.Node) { gather.Kind = 200 },
	} {
		g := graph.New()
		view := graph.Transpose(g.Parameter("x", layouts.NewShape(layouts.Uint8, 5, 7)), 1, 0)
		gather := graph.TakeRows(view, g.Parameter("rows", layouts.NewShape(layouts.Int32, 3)))
		spoil(view, gather)
		if _, err := backend.Compile(g, []*graph.Node{gather}, backend.Options{}); err == nil || !strings.Contains(err.Error(), "changed after it was built") {
			t.Errorf("a new %s gives %v", name, err)
		}
	}
}

func TestWindowsWhoseCountOverflowsAreRefused(t *testing.T) {
	g := graph.New()
	w := graph.Windows{Dims: []int{layouts.MaxElements, 1 << 26, 4}, Map: layouts.Strided{Strides: []int{1 << 20, 0, 0}}}
	if n := graph.Gather(g.Scalar(layouts.Uint8, 1), g.Parameter("at", layouts.NewShape(layouts.Int64, 1)), w); n.Err() == nil {
		t.Errorf("%v reads far beyond its operand", n)
	}
}

// Weights that other executables have packed or compressed give the same bits as new ones.
func TestNoOptionIsMissingFromACacheKey(t *testing.T) {
	const size = 96
	data := make([]float32, size*size)
	for i, r := 0, rand.New(rand.NewPCG(1, 2)); i < len(data); i++ {
		data[i] = r.Float32()
	}
	type weights struct {
		constant *graph.Literal
		frozen   *backend.Buffer
	}
	fresh := func() weights {
		constant := graph.Const(graph.New(), data, size, size).Literal
		frozen, _ := backend.Wrap(data, size, size) // Run refuses the nil of a failure
		return weights{constant, frozen}
	}
	run := func(w weights, rows int, options backend.Options) []byte {
		g := graph.New()
		frozen := g.FrozenParameter("w", w.constant.Shape())
		x := g.Parameter("x", layouts.NewShape(layouts.Float32, rows, size))
		y := graph.Add(graph.MatMul(x, g.Constant(w.constant)), graph.MatMul(x, frozen))
		y = graph.Add(graph.MatMul(y, graph.Transpose(g.Constant(w.constant), 1, 0)), graph.MatMul(y, graph.Transpose(frozen, 1, 0)))
		folded := graph.Reduce(graph.OpAdd, g.Constant(w.constant), 1)
		e, err := backend.Compile(g, []*graph.Node{graph.Concat(0, y, graph.Reshape(folded, 1, size))}, options)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { runtime.KeepAlive(e) }) // and with it what it shares
		input, _ := backend.Wrap(data[:rows*size], rows, size)
		outputs, err := e.Run(w.frozen, input)
		if err != nil {
			t.Fatal(err)
		}
		return outputs[0].Bytes()
	}
	shared := fresh()
	for _, isa := range targets.NamesOf(targets.Available()) {
		for i, options := range []backend.Options{{}, {Fusion: "off"}, {Weights: "bf16"}, {Weights: "int8"}, {Weights: "int4"}, {Math: "bf16"}, {Math: "int8"}, {Threads: 1}} {
			options.ISA = isa
			if rows := []int{1, 20}[i%2]; !bytes.Equal(run(shared, rows, options), run(fresh(), rows, options)) {
				t.Errorf("with %v, shared weights give other bits", options)
			}
		}
	}
}
