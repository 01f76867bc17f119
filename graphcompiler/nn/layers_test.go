package nn_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/layouts"
)

func TestLinearAttentionIsALoop(t *testing.T) {
	size := func(length int) int {
		x := graph.New().Parameter("x", layouts.NewShape(layouts.Float32, 1, 2, length, 4))
		if y, _ := (nn.LinearAttention{LogDecay: x}).Apply(x, x, x); y.Err() != nil {
			t.Fatal(y.Err())
		}
		return len(x.Graph().Nodes())
	}
	if short, long := size(3), size(30000); long != short {
		t.Errorf("the graph grows from %d nodes to %d", short, long)
	}
}

func TestLinearAttentionKeepsWhatComesBeforeANaN(t *testing.T) {
	values, want := slices.Repeat([]float32{1}, 20), []float32{1, 2, 3, 4, 5, 6, 7, 8, 9}
	values[len(want)] = float32(math.NaN())
	check(t, "running sum", func(x *node) *node {
		ones := graph.Broadcast(graph.ScalarLike(x, 1), x.Shape.Dims...)
		y, _ := nn.LinearAttention{}.Apply(ones, ones, x)
		return graph.SliceAxis(y, 2, 0, len(want))
	}, values, []int{1, 1, len(values), 1}, want)
}

func TestLayersOnEmptyAxes(t *testing.T) {
	none := func(x *node) *node { return graph.SliceAxis(x, 2, 0, 0) }
	input, dims := []float32{1, 2}, []int{1, 1, 1, 2}
	check(t, "no keys", func(x *node) *node { return nn.Attention{Causal: true}.Apply(x, none(x), none(x)) }, input, dims, []float32{0, 0})
	check(t, "no queries", func(x *node) *node { return nn.Attention{}.Apply(none(x), x, x) }, input, dims, []float32{})
	check(t, "no positions", func(x *node) *node {
		_, state := nn.LinearAttention{State: graph.Concat(2, x, x)}.Apply(none(x), none(x), none(x))
		return state
	}, input, dims, []float32{1, 2, 1, 2})
	check(t, "no inputs", func(x *node) *node {
		return nn.Dense{Weight: graph.Reshape(none(x), 0, 2), Bias: x}.Apply(graph.Reshape(none(x), 0))
	}, input, dims, input)
	check(t, "no pairs", func(x *node) *node {
		return nn.Rotary{Cos: graph.Reshape(none(x), 0), Sin: graph.Reshape(none(x), 0)}.Apply(x)
	}, input, dims, input)
}

func TestLayerErrors(t *testing.T) {
	g := graph.New()
	x, vector := g.Parameter("x", layouts.NewShape(layouts.Float32, 1, 2, 3, 4)), g.Parameter("v", layouts.NewShape(layouts.Float32, 4))
	linear := func(l nn.LinearAttention) *node { y, _ := l.Apply(x, x, x); return y }
	first := func(dx, _, _ *node) *node { return dx }
	for words, n := range map[string]*node{
		"nil":                nn.Dense{}.Apply(x),
		"one size":           nn.Dense{Weight: x}.Apply(x),
		"the bias":           nn.Dense{Weight: x, Transposed: true, Bias: vector}.Apply(x),
		"dense gradient":     first(nn.Dense{Weight: vector}.Gradient(x, x)),
		"norm gradient":      first(nn.Norm{}.Gradient(x, vector)),
		"attention gradient": first(nn.Attention{}.Gradient(x, x, x, vector)),
		"precision":          nn.Norm{Precision: layouts.Int64}.Apply(x),
		"do not fit":         nn.Rotary{Cos: vector, Sin: vector}.Apply(x),
		"decay":              linear(nn.LinearAttention{LogDecay: vector}),
		"beta":               linear(nn.LinearAttention{Beta: x}),
		"state":              linear(nn.LinearAttention{State: x}),
	} {
		if err := n.Err(); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got error %v, want one with %q", err, words)
		}
	}
}
