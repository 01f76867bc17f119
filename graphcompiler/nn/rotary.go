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
	turn, signs := turnHalves, []float32{-1, 1}
	if r.Interleaved {
		turn = turnNeighbours
	}
	if r.Inverse {
		slices.Reverse(signs)
	}
	wide := Widen(graph.SliceAxis(x, last, r.Start, end))
	turned := ConvertLike(turn(wide, ConvertLike(r.Cos, wide), ConvertLike(r.Sin, wide), ConvertLike(graph.Const(x.Graph(), signs, 2), wide)), x)
	return graph.Concat(last, graph.SliceAxis(x, last, 0, r.Start), turned, graph.SliceAxis(x, last, end, features))
}

// Both members of a pair come from one formula: itself × cos + its partner × sin × its sign.

func turnHalves(x, cos, sin, signs *graph.Node) *graph.Node {
	halves := splitLast(x, 2, -1)
	partners := graph.Reverse(halves, x.Shape.Rank()-1)
	sin = graph.Mul(splitLast(sin, 1, -1), splitLast(signs, 2, 1))
	return graph.Reshape(graph.Add(graph.Mul(halves, splitLast(cos, 1, -1)), graph.Mul(partners, sin)), x.Shape.Dims...)
}

// turnNeighbours finds the partners in shifted rows, as an axis of two would waste a vector.
func turnNeighbours(x, cos, sin, signs *graph.Node) *graph.Node {
	last, width := x.Shape.Rank()-1, x.Shape.Dims[x.Shape.Rank()-1]
	twice := func(table, factors *graph.Node) *graph.Node {
		rows := table.Shape.Dims[:table.Shape.Rank()-1]
		return graph.Reshape(graph.Mul(splitLast(table, -1, 1), factors), append(slices.Clone(rows), width)...)
	}
	padded := graph.Pad(x, graph.ScalarLike(x, 0), last, 1, 1)
	isFirst := graph.Const(x.Graph(), slices.Repeat([]bool{true, false}, width/2), width)
	partners := graph.Select(isFirst, graph.SliceAxis(padded, last, 2, width+2), graph.SliceAxis(padded, last, 0, width))
	return graph.Add(graph.Mul(x, twice(cos, square(signs))), graph.Mul(partners, twice(sin, signs)))
}

// splitLast cuts the last axis of x in two. A size of −1 stands for the rest.
func splitLast(x *graph.Node, outer, inner int) *graph.Node {
	if bad := graph.Failed(x); bad != nil {
		return bad
	}
	last := x.Shape.Rank() - 1
	if outer < 0 {
		outer = x.Shape.Dims[last] / inner
	} else if inner < 0 {
		inner = x.Shape.Dims[last] / outer
	}
	return graph.Reshape(x, append(slices.Clone(x.Shape.Dims[:last]), outer, inner)...)
}
