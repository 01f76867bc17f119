package kiln_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	kiln "github.com/kiln/kiln/adapters/gorgonia"
	"github.com/kiln/kiln/backend"
)

var must = G.Must

// builder makes a graph whose inputs get the same values every time.
type builder struct {
	g      *G.ExprGraph
	dtype  tensor.Dtype
	random *rand.Rand
	inputs G.Nodes
}

func newBuilder(dtype tensor.Dtype) *builder {
	return &builder{g: G.NewGraph(), dtype: dtype, random: rand.New(rand.NewPCG(1, 2))}
}

// value returns a tensor, or a scalar if there are no dims.
func (b *builder) value(flat []float64, dims ...int) G.Value {
	narrow := make([]float32, len(flat))
	for i, x := range flat {
		narrow[i] = float32(x)
	}
	switch single := b.dtype == G.Float32; {
	case len(dims) == 0 && single:
		return G.NewF32(narrow[0])
	case len(dims) == 0:
		return G.NewF64(flat[0])
	case single:
		return tensor.New(tensor.WithShape(dims...), tensor.WithBacking(narrow))
	}
	return tensor.New(tensor.WithShape(dims...), tensor.WithBacking(slices.Clone(flat)))
}

func (b *builder) given(flat []float64, dims ...int) *G.Node {
	n := G.NodeFromAny(b.g, b.value(flat, dims...), G.WithName(fmt.Sprint("x", len(b.inputs))))
	b.inputs = append(b.inputs, n)
	return n
}

func (b *builder) uniform(low, high float64, dims ...int) *G.Node {
	flat := make([]float64, tensor.Shape(dims).TotalSize())
	for i := range flat {
		flat[i] = low + (high-low)*b.random.Float64()
	}
	return b.given(flat, dims...)
}

func (b *builder) signed(dims ...int) *G.Node   { return b.uniform(-2, 2, dims...) }
func (b *builder) positive(dims ...int) *G.Node { return b.uniform(0.2, 3, dims...) }

func (b *builder) constant(x float64) *G.Node { return G.NewConstant(b.value([]float64{x})) }

// onEveryTarget runs test for both float types on each instruction set that this machine has.
func onEveryTarget(t *testing.T, test func(t *testing.T, dtype tensor.Dtype, isa G.VMOpt)) {
	seen := map[string]bool{}
	for _, limit := range []string{"portable", "avx2", "avx512bf16"} {
		options, err := backend.Options{ISA: limit}.Resolve()
		ok(t, err)
		if seen[options.ISA] {
			continue
		}
		seen[options.ISA] = true
		for _, dtype := range []tensor.Dtype{G.Float32, G.Float64} {
			t.Run(fmt.Sprint(options.ISA, "/", dtype), func(t *testing.T) { test(t, dtype, kiln.WithOptions("isa="+options.ISA)) })
		}
	}
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func run(t *testing.T, machine G.VM) {
	t.Helper()
	machine.Reset()
	ok(t, machine.RunAll())
}

func differentiate(t *testing.T, cost *G.Node, weights ...*G.Node) G.Nodes {
	t.Helper()
	gradients, err := G.Grad(cost, weights...)
	ok(t, err)
	return gradients
}

func gradient(t *testing.T, n *G.Node) G.Value {
	t.Helper()
	v, err := n.Grad()
	ok(t, err)
	return v
}

// elements returns a copy of v's elements, in row-major order.
func elements(t *testing.T, v G.Value) []float64 {
	t.Helper()
	if v == nil {
		t.Fatal("there is no value")
	}
	if dense, isTensor := v.(*tensor.Dense); isTensor {
		v = dense.Materialize()
	}
	var flat []float64
	for word := range strings.FieldsSeq(strings.Trim(fmt.Sprint(v.Data()), "[]")) {
		x := map[string]float64{"true": 1}[word]
		if v.Dtype() != G.Bool {
			_, err := fmt.Sscan(word, &x)
			ok(t, err)
		}
		flat = append(flat, x)
	}
	return flat
}

// expect compares to within a few dozen roundings.
func expect(t *testing.T, what string, got G.Value, want ...float64) {
	t.Helper()
	flat, tolerance := elements(t, got), 1e-13
	if got.Dtype() == G.Float32 {
		tolerance = 1e-5
	}
	if !slices.EqualFunc(flat, want, func(x, y float64) bool {
		return x == y || math.Abs(x-y) <= tolerance*max(math.Abs(y), 1) && !math.IsInf(y, 0)
	}) {
		t.Errorf("%s:\n got %v\nwant %v", what, flat, want)
	}
}

func expectSame(t *testing.T, what string, got, want G.Value) {
	t.Helper()
	expect(t, what, got, elements(t, want)...)
	if got.Dtype() != want.Dtype() || !got.Shape().Eq(want.Shape()) {
		t.Errorf("%s: got %v%v, want %v%v", what, got.Dtype(), got.Shape(), want.Dtype(), want.Shape())
	}
}
