package graph

import (
	"slices"

	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// MatMul sums products over the last axis of x and the first of y.
func MatMul(x, y *Node) *Node {
	if bad := Failed(x, y); bad != nil {
		return bad
	}
	return Dot(x, []int{x.Shape.Rank() - 1}, nil, y, []int{0}, nil)
}

// Dot sums products over the contracted axes of x and y, which pair up in
// order, as their batch axes do. The result has the batch axes, then the
// remaining axes of x, then those of y.
func Dot(x *Node, xContracted, xBatch []int, y *Node, yContracted, yBatch []int) *Node {
	if bad := Failed(x, y); bad != nil {
		return bad
	}
	return DotWords(layouts.Words{}, x.Shape.DType, x, xContracted, xBatch, y, yContracted, yBatch)
}

// DotWords is Dot on an instruction that multiplies words of narrow numbers, with a
// result of type t. The compiler makes these from Dots where its target has the
// instruction, and refuses one where it has not.
func DotWords(words layouts.Words, t layouts.DType, x *Node, xContracted, xBatch []int, y *Node, yContracted, yBatch []int) *Node {
	if bad := Failed(x, y); bad != nil {
		return bad
	}
	args := []*Node{x, y}
	xPaired, yPaired := slices.Concat(xBatch, xContracted), slices.Concat(yBatch, yContracted)
	switch {
	case x.Shape.DType != y.Shape.DType && !words.Valid() || !x.Shape.DType.Is(arithmetic):
		return Errorf("dot", args, "the operands need one numeric type")
	case !distinctAxes(xPaired, x.Shape.Rank()) || !distinctAxes(yPaired, y.Shape.Rank()):
		return Errorf("dot", args, "axes %v or %v are repeated or out of range", xPaired, yPaired)
	}
	batch, depth := ints.Pick(x.Shape.Dims, xBatch), ints.Pick(x.Shape.Dims, xContracted)
	if other := ints.Pick(y.Shape.Dims, yBatch); !slices.Equal(batch, other) {
		return Errorf("dot", args, "batch dimensions %v and %v differ", batch, other)
	}
	if other := ints.Pick(y.Shape.Dims, yContracted); !slices.Equal(depth, other) {
		return Errorf("dot", args, "contracted dimensions %v and %v differ", depth, other)
	}
	xFree, yFree := ints.Others(x.Shape.Rank(), xPaired...), ints.Others(y.Shape.Rank(), yPaired...)
	rows, columns := ints.Pick(x.Shape.Dims, xFree), ints.Pick(y.Shape.Dims, yFree)
	b, m, k, n := layouts.Product(batch), layouts.Product(rows), layouts.Product(depth), layouts.Product(columns)
	product := x.graph.add("dot", Node{Kind: KindDot, Words: words, Shape: layouts.NewShape(t, b, m, n), Args: []*Node{
		Reshape(Transpose(x, slices.Concat(xBatch, xFree, xContracted)...), b, m, k),
		Reshape(Transpose(y, slices.Concat(yBatch, yContracted, yFree)...), b, k, n),
	}})
	return Reshape(product, slices.Concat(batch, rows, columns)...)
}
