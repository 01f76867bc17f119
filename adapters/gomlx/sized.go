package gomlx

import (
	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/graphcompiler/graph"
)

func init() { supports(compute.OpTypeIota, compute.OpTypeReshape, compute.OpTypeBroadcastInDim) }

func (f *function) Iota(shape shapes.Shape, axis int) (value, error) {
	shape = shape.Clone()
	return only(f.record(&step{call: compute.OpTypeIota, build: func(r *replay, _ []*graph.Node) []*graph.Node {
		return []*graph.Node{r.graph.Iota(carrier(shape), axis)}
	}}, func([]shapes.Shape) ([]shapes.Shape, error) { return []shapes.Shape{shape}, nil }, nil))
}

func (f *function) Reshape(x value, dims ...int) (value, error) {
	own(&dims)
	return f.apply(compute.OpTypeReshape,
		func(x []shapes.Shape) (shapes.Shape, error) { return shapeinference.Reshape(x[0], dims) },
		func(x []*graph.Node) *graph.Node { return graph.Reshape(x[0], dims...) }, x)
}

func (f *function) BroadcastInDim(x value, shape shapes.Shape, axes []int) (value, error) {
	shape = shape.Clone()
	own(&axes)
	return f.apply(compute.OpTypeBroadcastInDim,
		func(x []shapes.Shape) (shapes.Shape, error) { return withType(shape, x[0].DType), nil },
		func(x []*graph.Node) *graph.Node { return graph.BroadcastInDim(x[0], shape.Dimensions, axes...) }, x)
}
