package nn

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// Rotary is a rotary position embedding: it turns pairs of features, on the
// last axis, as points of a plane.
type Rotary struct {
	// Cos and Sin have an angle for each pair along their last axis. Their other
	// axes broadcast to the operand's.
	Cos, Sin    *graph.Node
	Start       int  // the first feature that turns; the rest follow it
	Interleaved bool // a pair is two neighbours, and not one feature from each half
	Inverse     bool // turn the other way, which is also the gradient
}

// Apply returns x with its pairs turned and its other features as they are.
func (r Rotary) Apply(x *graph.Node) *graph.Node {
	args := []*graph.Node{x, r.Cos, r.Sin}
	for _, arg := range args {
		if bad := checkClass("rotary", arg, layouts.Float); bad != nil {
			return bad
		}
	}
	if x.Shape.Rank() == 0 || r.Cos.Shape.Rank() == 0 || !r.Cos.Shape.Equal(r.Sin.Shape) {
		return graph.Errorf("rotary", args, "the operands need a last axis, and the two tables one shape")
	}
	last, pairs := x.Shape.Rank()-1, r.Cos.Shape.Dims[r.Cos.Shape.Rank()-1]
	rows, features := x.Shape.Dims[:last:last], x.Shape.Dims[last]
	switch {
	case r.Start < 0 || r.Start > features-2*pairs:
		return graph.Errorf("rotary", args, "%d pairs from feature %d do not fit", pairs, r.Start)
	case !fills(r.Cos, append(rows, pairs)...):
		return graph.Errorf("rotary", args, "the tables do not broadcast to %v", append(rows, pairs))
	}
	end := r.Start + 2*pairs
	turned := graph.Reshape(ConvertLike(r.turn(Widen(graph.SliceAxis(x, last, r.Start, end)), pairs), x), append(rows, 2*pairs)...)
	return graph.Concat(last, graph.SliceAxis(x, last, 0, r.Start), turned, graph.SliceAxis(x, last, end, features))
}

// turn splits the last axis in two, one of which holds a pair, so that both
// members come from one formula: itself × cos ∓ its partner × sin.
func (r Rotary) turn(x *graph.Node, pairs int) *graph.Node {
	fromEnd := 1
	if r.Interleaved {
		fromEnd = 0
	}
	split := func(t *graph.Node, members int) *graph.Node {
		dims := append(slices.Clone(t.Shape.Dims[:t.Shape.Rank()-1]), pairs)
		return graph.Reshape(ConvertLike(t, x), slices.Insert(dims, len(dims)-fromEnd, members)...)
	}
	signs := []float32{-1, 1}
	if r.Inverse {
		slices.Reverse(signs)
	}
	sign := ConvertLike(graph.Const(x.Graph(), signs, []int{2, 1}[:1+fromEnd]...), x)
	members := split(x, 2)
	partners := graph.Reverse(members, x.Shape.Rank()-fromEnd)
	return graph.Add(graph.Mul(members, split(r.Cos, 1)), graph.Mul(partners, graph.Mul(split(r.Sin, 1), sign)))
}
