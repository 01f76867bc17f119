package kiln_test

import (
	"errors"
	"fmt"
	"hash"
	"slices"
	"sync"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	kiln "github.com/kiln/kiln/adapters/gorgonia"
	"github.com/kiln/kiln/graphcompiler/graph"
)

// sumOp is a custom op on one operand. It has the name of one of Gorgonia's.
type sumOp struct {
	G.Iop
	do func(x *tensor.Dense) (G.Value, error)
}

func (op *sumOp) WriteHash(h hash.Hash)            { fmt.Fprintf(h, "%p", op) }
func (op *sumOp) Do(x ...G.Value) (G.Value, error) { return op.do(x[0].(*tensor.Dense)) }

func applyCustom(name string, x *G.Node, do func(x *tensor.Dense) (G.Value, error)) *G.Node {
	return must(G.ApplyOpWithName(&sumOp{do: do}, name, x))
}

func doubleInPlace(x *tensor.Dense) (G.Value, error) { return x.Add(x, tensor.UseUnsafe()) }

func TestCustomOpRunsBetweenCompiledParts(t *testing.T) {
	weights := newBuilder(G.Float32).value([]float64{1, 2, 3, 4}, 2, 2)
	var machines sync.WaitGroup
	for range 2 {
		g := G.NewGraph()
		w := G.NodeFromAny(g, weights, G.WithName("w"))
		doubled := applyCustom("double", w, doubleInPlace)
		transposed := applyCustom("transpose", must(G.Add(doubled, w)), func(x *tensor.Dense) (G.Value, error) { return x, x.T() })
		y := must(G.Neg(transposed))
		machine := kiln.NewMachine(g)
		machines.Go(func() {
			for range 3 {
				run(t, machine)
				expect(t, "result", y.Value(), -3, -9, -6, -12)
			}
			if got := machine.Uncompiled(); !slices.Equal(got, G.Nodes{doubled, transposed}) {
				t.Errorf("Uncompiled returns %v", got)
			}
		})
	}
	machines.Wait()
	expect(t, "weights", weights, 1, 2, 3, 4)
}

func TestCustomOpsRunInOrder(t *testing.T) {
	b := newBuilder(G.Float32)
	var calls []string
	x := b.signed(3, 3)
	// Only its size is used, and it is ready after the other.
	first := applyCustom("first", must(G.Mul(x, x)), func(x *tensor.Dense) (G.Value, error) { calls = append(calls, "first"); return x, nil })
	applyCustom("second", x, func(x *tensor.Dense) (G.Value, error) { calls = append(calls, "second"); return x, nil })
	must(G.SizeOf(0, first))
	run(t, kiln.NewMachine(b.g))
	if !slices.Equal(calls, []string{"first", "second"}) {
		t.Errorf("the calls were %v", calls)
	}
}

func TestCustomOpThatFails(t *testing.T) {
	for want, do := range map[string]func(x *tensor.Dense) (G.Value, error){
		"no luck":          func(*tensor.Dense) (G.Value, error) { return nil, errors.New("no luck") },
		"panicked":         func(x *tensor.Dense) (G.Value, error) { return G.NewF32(x.Float32s()[x.Size()]), nil },
		"shape (3, 2)":     func(x *tensor.Dense) (G.Value, error) { return x, x.Reshape(3, 2) },
		"float64 of shape": func(*tensor.Dense) (G.Value, error) { return tensor.Ones(G.Float64, 2, 3), nil },
		"no value":         func(*tensor.Dense) (G.Value, error) { return nil, nil },
	} {
		b := newBuilder(G.Float32)
		x := b.given([]float64{1, 2, 3, 4, 5, 6}, 2, 3)
		G.Set(x, applyCustom("mine", must(G.Neg(x)), do))
		wantError(t, kiln.NewMachine(b.g).RunAll(), `"mine" (kiln_test.sumOp)`, want)
		expect(t, "x", x.Value(), 1, 2, 3, 4, 5, 6)
	}
}

type translatorOp struct {
	*sumOp
	translate func(x *graph.Node) *graph.Node
}

func (op translatorOp) Translate(_ *graph.Graph, x []*graph.Node) *graph.Node {
	return op.translate(x[0])
}

func TestCustomOpTranslatesItself(t *testing.T) {
	doubleFloat32 := func(x *graph.Node) *graph.Node {
		if x.Shape.DType.Size() != 4 {
			return nil
		}
		return graph.Add(x, x)
	}
	for dtype, uncompiled := range map[tensor.Dtype]int{G.Float32: 0, G.Float64: 1} {
		b := newBuilder(dtype)
		y := must(G.ApplyOp(translatorOp{&sumOp{do: doubleInPlace}, doubleFloat32}, b.given([]float64{1, 2}, 2)))
		machine := kiln.NewMachine(b.g)
		run(t, machine)
		expect(t, "double", y.Value(), 2, 4)
		if got := machine.Uncompiled(); len(got) != uncompiled {
			t.Errorf("%v: Uncompiled returns %v", dtype, got)
		}
	}
}

func TestTranslationThatFails(t *testing.T) {
	for want, translate := range map[string]func(*graph.Node) *graph.Node{
		"Translate method panicked": func(x *graph.Node) *graph.Node { return x.Args[0] },
		"do not fill":               func(x *graph.Node) *graph.Node { return graph.Concat(0, x, x) },
		"Gorgonia expects f32[2]":   func(x *graph.Node) *graph.Node { return graph.Apply(graph.OpLess, x, x) },
		"another graph":             func(x *graph.Node) *graph.Node { return graph.New().Parameter("stray", x.Shape) },
	} {
		b := newBuilder(G.Float32)
		must(G.ApplyOpWithName(translatorOp{&sumOp{}, translate}, "mine", b.signed(2)))
		wantError(t, kiln.NewMachine(b.g).RunAll(), `"mine"`, want)
	}
}

func TestCustomOpOverwritesAnIop(t *testing.T) {
	b := newBuilder(G.Float32)
	x := b.given([]float64{1, 2}, 2)
	second := must(G.ApplyOp(G.Iop{}, x))
	reader := applyCustom("reader", must(G.Neg(second)), doubleInPlace)
	applyCustom("writer", second, doubleInPlace)
	run(t, kiln.NewMachine(b.g))
	expect(t, "reader", reader.Value(), -4, -8)
	expect(t, "x", x.Value(), 1, 2)
}

func ctc(b *builder, labels ...int) *G.Node {
	targets := must(G.Reshape(b.integers(labels...), []int{2, 2}))
	return must(G.CTCLoss(must(G.LogSoftMax(b.signed(5, 2, 4))), targets, b.integers(5, 5), b.integers(2, 2), G.ReductionSum))
}

func TestCTC(t *testing.T) {
	b := newBuilder(G.Float64)
	r := trial{builder: b, cost: ctc(b, 1, 2, 3, 3), weights: b.inputs}
	differentiate(t, r.cost, r.weights...)
	r.checkDifferences(t)

	// Its goroutines would panic, where nothing can recover.
	wantError(t, kiln.NewMachine(ctc(newBuilder(G.Float64), 1, 2, 3, 400).Graph()).RunAll(), "ctcLossOp", "label 400")
}
