package conformance

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/internal/reference"
	"github.com/kiln/kiln/layouts"
)

// value is a node together with what it should compute.
type value struct {
	node *graph.Node
	want func() *tensor
}

type (
	tensor  = reference.Tensor
	element = reference.Element
)

func (x value) dims() []int          { return x.node.Shape.Dims }
func (x value) rank() int            { return x.node.Shape.Rank() }
func (x value) size() int            { return x.node.Shape.Size() }
func (x value) dtype() layouts.DType { return x.node.Shape.DType }

func nodes(values []value) []*graph.Node {
	return each(values, func(v value) *graph.Node { return v.node })
}

func wants(values []value) []*tensor { return each(values, func(v value) *tensor { return v.want() }) }

// scalar returns a constant of x's type.
func (x value) scalar(c float64) value {
	return pair(graph.ScalarLike(x.node, c), func() *tensor { return reference.Scalar(twins[x.dtype()].Type, c) })
}

func apply(op graph.Op, args ...value) value {
	return pair(graph.Apply(op, nodes(args)...), func() *tensor { return reference.Apply(op.String(), wants(args)...) })
}

func (x value) add(y value) value     { return apply(graph.OpAdd, x, y) }
func (x value) sub(y value) value     { return apply(graph.OpSub, x, y) }
func (x value) mul(y value) value     { return apply(graph.OpMul, x, y) }
func (x value) div(y value) value     { return apply(graph.OpDiv, x, y) }
func (x value) less(y value) value    { return apply(graph.OpLess, x, y) }
func (x value) pick(y, z value) value { return apply(graph.OpSelect, x, y, z) }
func (x value) plus(c float64) value  { return x.add(x.scalar(c)) }
func (x value) times(c float64) value { return x.mul(x.scalar(c)) }
func (x value) neg() value            { return apply(graph.OpNeg, x) }
func (x value) exp() value            { return apply(graph.OpExp, x) }
func (x value) tanh() value           { return apply(graph.OpTanh, x) }
func (x value) sqrt() value           { return apply(graph.OpSqrt, x) }
func (x value) logistic() value       { return apply(graph.OpLogistic, x) }
func (x value) relu() value           { return apply(graph.OpMax, x, x.scalar(0)) }
func (x value) silu() value           { return x.mul(x.logistic()) }

func (x value) convert(t layouts.DType) value {
	return pair(graph.Convert(x.node, t), func() *tensor { return reference.Convert(x.want(), twins[t].Type) })
}

func (x value) bitcast(t layouts.DType) value {
	return pair(graph.Bitcast(x.node, t), func() *tensor { return reference.Bitcast(x.want(), twins[t].Type) })
}

func (x value) reshape(dims ...int) value {
	return pair(graph.Reshape(x.node, dims...), func() *tensor { return reference.Reshape(x.want(), dims...) })
}

func (x value) transpose(permutation ...int) value {
	return pair(graph.Transpose(x.node, permutation...), func() *tensor { return reference.Transpose(x.want(), permutation...) })
}

// t transposes a matrix.
func (x value) t() value { return x.transpose(1, 0) }

func (x value) broadcast(dims ...int) value {
	return pair(graph.Broadcast(x.node, dims...), func() *tensor { return reference.Broadcast(x.want(), dims...) })
}

func (x value) broadcastInDim(dims []int, axes ...int) value {
	return pair(graph.BroadcastInDim(x.node, dims, axes...), func() *tensor { return reference.BroadcastInDim(x.want(), dims, axes...) })
}

func (x value) slice(axis, start, limit, step int) value {
	starts, limits, steps := make([]int, x.rank()), make([]int, x.rank()), make([]int, x.rank())
	for a, d := range x.dims() {
		limits[a], steps[a] = d, 1
	}
	starts[axis], limits[axis], steps[axis] = start, limit, step
	return pair(graph.Slice(x.node, starts, limits, steps), func() *tensor { return reference.Slice(x.want(), axis, start, limit, step) })
}

func (x value) reverse(axes ...int) value {
	return pair(graph.Reverse(x.node, axes...), func() *tensor { return reference.Reverse(x.want(), axes...) })
}

func (x value) view(dims []int, offset int, strides ...int) value {
	return pair(graph.View(x.node, dims, layouts.Strided{Offset: offset, Strides: strides}),
		func() *tensor { return reference.Strided(x.want(), dims, offset, strides) })
}

func (x value) takeRows(rows value) value { return x.gather(rows, graph.Rows(x.dims()...)) }

func (x value) gather(numbers value, w graph.Windows) value {
	return pair(graph.Gather(x.node, numbers.node, w), func() *tensor { return reference.Gather(x.want(), numbers.want(), twinWindows(w)) })
}

func (x value) scatter(op graph.Op, numbers, updates value, w graph.Windows) value {
	return pair(graph.Scatter(op, x.node, numbers.node, updates.node, w),
		func() *tensor {
			return reference.Scatter(op.String(), x.want(), numbers.want(), updates.want(), twinWindows(w))
		})
}

func twinWindows(w graph.Windows) reference.Windows {
	return reference.Windows{Dims: w.Dims, Offset: w.Map.Offset, Strides: w.Map.Strides}
}

func concat(axis int, parts ...value) value {
	return pair(graph.Concat(axis, nodes(parts)...), func() *tensor { return reference.Concat(axis, wants(parts)...) })
}

func (x value) pad(fill value, axis, before, after int) value {
	return pair(graph.Pad(x.node, fill.node, axis, before, after),
		func() *tensor { return reference.Pad(x.want(), fill.want(), axis, before, after) })
}

func (x value) reduce(op graph.Op, axes ...int) value {
	return pair(graph.Reduce(op, x.node, axes...), func() *tensor { return reference.Reduce(op.String(), x.want(), axes...) })
}

func (x value) reduceKeep(op graph.Op, axes ...int) value {
	return pair(graph.ReduceKeep(op, x.node, axes...), func() *tensor { return reference.ReduceKeep(op.String(), x.want(), axes...) })
}

func (x value) scan(op graph.Op, axis int) value {
	return pair(graph.Scan(op, x.node, axis), func() *tensor { return reference.Scan(op.String(), x.want(), axis) })
}

func (x value) sum(axes ...int) value { return x.reduce(graph.OpAdd, axes...) }

func dot(x value, xContracted, xBatch []int, y value, yContracted, yBatch []int) value {
	return pair(graph.Dot(x.node, xContracted, xBatch, y.node, yContracted, yBatch),
		func() *tensor { return reference.Dot(x.want(), xContracted, xBatch, y.want(), yContracted, yBatch) })
}

func (x value) matmul(y value) value { return dot(x, []int{x.rank() - 1}, nil, y, []int{0}, nil) }

// batchMatmul multiplies the matrices in the last two axes.
func (x value) batchMatmul(y value) value {
	batch := axesBelow(x.rank() - 2)
	return dot(x, []int{x.rank() - 1}, batch, y, []int{y.rank() - 2}, batch)
}

func axesBelow(rank int) []int { return each(upTo(rank), func(a int) int { return a - 1 }) }

const epsilon = 1e-5

func (x value) softmax(axis int) value {
	return pair(nn.Softmax(x.node, axis), func() *tensor { return reference.Softmax(x.want(), axis) })
}

func (x value) rmsNorm(axis int) value {
	return pair(nn.RMSNorm(x.node, epsilon, axis), func() *tensor { return reference.RMSNorm(x.want(), axis, epsilon) })
}

func (x value) layerNorm(axis int) value {
	return pair(nn.LayerNorm(x.node, epsilon, axis), func() *tensor { return reference.LayerNorm(x.want(), axis, epsilon) })
}
