package gomlx

import (
	"cmp"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"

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

func (f *function) reduce(op compute.OpType, operand value, axes []int) (value, error) {
	x := f.node(operand)
	if len(axes) == 0 { // stands for all of them
		axes = axesEndingIn(x.Shape.Rank())
	}
	return f.result(op, graph.Reduce(reductions[op], x, axes...))
}

func (f *function) ArgMinMax(x value, axis int, dtype dtypes.DType, isMin bool) (value, error) {
	find := nn.ArgMax
	if isMin {
		find = nn.ArgMin
	}
	return f.result(compute.OpTypeArgMinMax, convert(find(f.node(x), axis), dtype))
}

func (f *function) DotGeneral(lhs value, lhsContracted, lhsBatch []int, rhs value, rhsContracted, rhsBatch []int, config compute.DotGeneralConfig) (value, error) {
	x, y := f.node(lhs), f.node(rhs)
	if err := f.check(compute.OpTypeDotGeneral, x, y); err != nil {
		return nil, err
	}
	// GoMLX's shape inference gives the result the operands' type by default, not the accumulator's.
	output := cmp.Or(config.OutputDType, hostTypes[x.Shape.DType])
	if config.AccumulatorDType != dtypes.InvalidDType {
		x, y = convert(x, config.AccumulatorDType), convert(y, config.AccumulatorDType)
	}
	return f.result(compute.OpTypeDotGeneral, convert(graph.Dot(x, lhsContracted, lhsBatch, y, rhsContracted, rhsBatch), output))
}
