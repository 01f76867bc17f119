package gomlx

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
)

var reductions = map[compute.OpType]graph.Op{
	compute.OpTypeReduceSum:        graph.OpAdd,
	compute.OpTypeReduceProduct:    graph.OpMul,
	compute.OpTypeReduceMax:        graph.OpMax,
	compute.OpTypeReduceMin:        graph.OpMin,
	compute.OpTypeReduceLogicalAnd: graph.OpAnd,
	compute.OpTypeReduceLogicalOr:  graph.OpOr,
	compute.OpTypeReduceLogicalXor: graph.OpXor,
}

func init() {
	supports(slices.Collect(maps.Keys(reductions))...)
	supports(compute.OpTypeArgMinMax, compute.OpTypeDotGeneral)
}

func (f *function) reduce(op compute.OpType, x value, axes []int) (value, error) {
	own(&axes)
	of := func(rank int) []int {
		if len(axes) == 0 { // stands for all of them
			return axesEndingIn(rank)
		}
		return axes
	}
	return f.apply(op,
		func(x []shapes.Shape) (shapes.Shape, error) { return shapeinference.Reduce(x[0], of(x[0].Rank())) },
		func(x []*graph.Node) *graph.Node { return graph.Reduce(reductions[op], x[0], of(x[0].Shape.Rank())...) }, x)
}

func (f *function) ArgMinMax(x value, axis int, dtype dtypes.DType, isMin bool) (value, error) {
	find := nn.ArgMax
	if isMin {
		find = nn.ArgMin
	}
	return f.apply(compute.OpTypeArgMinMax,
		func(x []shapes.Shape) (shapes.Shape, error) { return shapeinference.ArgMinMax(x[0], axis, dtype) },
		func(x []*graph.Node) *graph.Node { return convert(find(x[0], axis), dtype) }, x)
}

func (f *function) DotGeneral(lhs value, lhsContracted, lhsBatch []int, rhs value, rhsContracted, rhsBatch []int, config compute.DotGeneralConfig) (value, error) {
	own(&lhsContracted, &lhsBatch, &rhsContracted, &rhsBatch)
	// GoMLX's shape inference gives the result the operands' type by default, not the accumulator's.
	output := cmp.Or(config.OutputDType, dtypeOf(lhs))
	return f.apply(compute.OpTypeDotGeneral, func(x []shapes.Shape) (shapes.Shape, error) {
		return shapeinference.DotGeneral(x[0], lhsContracted, lhsBatch, x[1], rhsContracted, rhsBatch, config)
	}, func(operands []*graph.Node) *graph.Node {
		x, y := operands[0], operands[1]
		if config.AccumulatorDType != dtypes.InvalidDType {
			x, y = convert(x, config.AccumulatorDType), convert(y, config.AccumulatorDType)
		}
		return convert(graph.Dot(x, lhsContracted, lhsBatch, y, rhsContracted, rhsBatch), output)
	}, lhs, rhs)
}
