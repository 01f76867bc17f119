package rewrite

import (
	"math"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// scaleAfterwards turns a dot of dequantised bytes into an exact dot of integers, which
// is then scaled, unless a scale varies along the depth or the sum might wrap.
func scaleAfterwards(_ *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node {
	if !isPlainDot(n) || n.Shape.DType != layouts.Float32 {
		return nil
	}
	depth, weights := args[0].Shape.Dims[leftDepth], affineOf(args[1], rightDepth)
	leaf, inGroups := groupable(args[1])
	if d := args[1].Shape.Dims; (inGroups || leaf.sharers(d, rightColumns) > 1) && !leaf.staysInRows(d) && weights.fewBits() && groupIn(depth) > 0 {
		return nil
	}
	var operands, scales []*graph.Node
	largest := float64(depth)
	for _, a := range []affine{affineOf(args[0], leftDepth), weights} {
		if t := a.codes.Shape.DType; a.run < depth || t != layouts.Int8 && t != layouts.Uint8 {
			return nil
		}
		f, operand := a.factors(depth), graph.Convert(a.codes, layouts.Int32)
		if f.zero != nil {
			operand = graph.Sub(operand, f.zero)
		}
		if largest *= rangeOf(operand).magnitude(); f.offset != nil || largest > math.MaxInt32 {
			return nil
		}
		if operands = append(operands, operand); f.scale != nil {
			scales = append(scales, f.scale)
		}
	}
	sum := graph.Convert(batchDot(operands[0], operands[1]), layouts.Float32)
	for _, scale := range scales {
		sum = graph.Mul(sum, scale)
	}
	return sum
}
