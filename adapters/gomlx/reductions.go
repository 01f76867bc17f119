package gomlx

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

var reductions = map[compute.OpType]graph.Op{
	compute.OpTypeReduceSum:        graph.OpAdd,
	compute.OpTypeReduceProduct:    graph.OpMul,
	compute.OpTypeReduceMax:        graph.OpMax,
	compute.OpTypeReduceMin:        graph.OpMin,
	compute.OpTypeReduceLogicalAnd: graph.OpAnd,
	compute.OpTypeReduceLogicalOr:  graph.OpOr,
	compute.OpTypeReduceLogicalXor: graph.OpXor,
	compute.OpTypeReduceBitwiseAnd: graph.OpAnd,
	compute.OpTypeReduceBitwiseOr:  graph.OpOr,
	compute.OpTypeReduceBitwiseXor: graph.OpXor,
}

var logicalReductions = []compute.OpType{compute.OpTypeReduceLogicalAnd, compute.OpTypeReduceLogicalOr, compute.OpTypeReduceLogicalXor}

func init() {
	supports(slices.Collect(maps.Keys(reductions))...)
	supports(compute.OpTypeArgMinMax, compute.OpTypeCumSum, compute.OpTypeCumMax, compute.OpTypeDotGeneral)
}

// forType returns the op that stands for another on x's type: the greater of two bools is their "or".
func forType(op graph.Op, x *graph.Node) graph.Op {
	if x.Shape.DType == layouts.Bool {
		return cmp.Or(map[graph.Op]graph.Op{graph.OpMax: graph.OpOr, graph.OpMin: graph.OpAnd}[op], op)
	}
	return op
}

func (f *function) reduce(op compute.OpType, x value, axes []int) (value, error) {
	own(&axes)
	of := func(rank int) []int {
		if len(axes) == 0 { // stands for all of them
			return ints.Below(rank)
		}
		return axes
	}
	return f.apply(op, unpackedOnly(func(x []shapes.Shape) (shapes.Shape, error) {
		if slices.Contains(logicalReductions, op) && x[0].DType != dtypes.Bool {
			return x[0], fmt.Errorf("not defined for %v", x[0].DType)
		}
		return shapeinference.Reduce(x[0], of(x[0].Rank()))
	}), func(x []*graph.Node) *graph.Node {
		return graph.Reduce(forType(reductions[op], x[0]), x[0], of(x[0].Shape.Rank())...)
	}, x)
}

func (f *function) CumSum(x value, axis int, options compute.CumSumOptions) (value, error) {
	return f.accumulate(compute.OpTypeCumSum, graph.OpAdd, x, axis, options)
}

func (f *function) CumMax(x value, axis int, options compute.CumSumOptions) (value, error) {
	return f.accumulate(compute.OpTypeCumMax, graph.OpMax, x, axis, options)
}

func (f *function) accumulate(op compute.OpType, combine graph.Op, x value, axis int, options compute.CumSumOptions) (value, error) {
	return f.apply(op, unpackedOnly(likeFirst), func(x []*graph.Node) *graph.Node {
		return nn.Cumulative(forType(combine, x[0]), x[0], axis, options.Exclusive, options.Reverse)
	}, x)
}

func (f *function) ArgMinMax(x value, axis int, dtype dtypes.DType, isMin bool) (value, error) {
	// GoMLX's shape inference refuses bools, but its own layers pass them.
	if dtypeOf(x) == dtypes.Bool {
		var err error
		if x, err = f.ConvertDType(x, dtypes.Uint8); err != nil {
			return nil, err
		}
	}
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
