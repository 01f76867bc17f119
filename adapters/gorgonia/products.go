package kiln

import (
	"gorgonia.org/gorgonia"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/ints"
)

// The kinds of linAlgBinOp.
const (
	matrixMatrix = iota
	matrixVector
	vectorVector
	outerProduct
	batchedMatrices
)

func productKind(n *gorgonia.Node) byte { return field[byte](n.Op(), "āBinaryOperator") }

func isMatMul(n *gorgonia.Node) bool {
	return opName(n) == "linAlgBinOp" && productKind(n) == matrixMatrix && len(n.Shape()) == 2
}

func product(c call) *graph.Node {
	if isMatMul(c.node) {
		if y := convolution(c); y != nil {
			return y
		}
	}
	x, y := c.factors(c.node)
	switch kind, last := productKind(c.node), x.Shape.Rank()-1; kind {
	case matrixMatrix, batchedMatrices:
		batch := ints.Below(last - 1)
		return graph.Dot(x, []int{last}, batch, y, []int{last - 1}, batch)
	case matrixVector:
		return graph.MatMul(x, flat(y))
	case vectorVector:
		return graph.MatMul(flat(x), flat(y))
	case outerProduct:
		return graph.Mul(graph.Reshape(x, x.Shape.Size(), 1), flat(y))
	default:
		return graph.Errorf("product", c.args, "kind %d is not supported", kind)
	}
}

// factors returns the operands of a linAlgBinOp, transposed where it says so.
func (c *compiler) factors(n *gorgonia.Node) (x, y *graph.Node) {
	factor := func(i int, transposed string) *graph.Node {
		x := c.translated[c.operands[n][i]]
		if rank := x.Shape.Rank(); rank >= 2 && field[bool](n.Op(), transposed) {
			return graph.Transpose(x, append(ints.Below(rank-2), rank-1, rank-2)...)
		}
		return x
	}
	return factor(0, "transA"), factor(1, "transB")
}

func tensordot(c call) *graph.Node {
	return graph.Dot(c.args[0], field[[]int](c.op, "aAxes"), nil, c.args[1], field[[]int](c.op, "bAxes"), nil)
}
