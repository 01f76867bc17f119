package gomlx

import (
	"fmt"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapeinference"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/layouts"
)

// These ops are told the sizes of their results, which may be dynamic.

func init() {
	supports(compute.OpTypeIota, compute.OpTypeDynamicIota, compute.OpTypeReshape, compute.OpTypeDynamicReshape,
		compute.OpTypeBroadcastInDim, compute.OpTypeDynamicBroadcastInDim, compute.OpTypeDynamicPad, compute.OpTypeNonZero)
}

// sized is applySized for one result.
func (f *function) sized(op compute.OpType, sizes []size, infer shapeRule,
	build func(g *graph.Graph, x []*graph.Node, sizes []int) *graph.Node, operands ...value,
) (value, error) {
	return only(f.applySized(op, sizes, infer.many(), func(g *graph.Graph, x []*graph.Node, sizes []int) []*graph.Node {
		return []*graph.Node{build(g, x, sizes)}
	}, operands...))
}

// everyName stands for the known axes in shape inference, as resolve has refused any other.
func everyName(sizes []size) map[string]struct{} {
	names := map[string]struct{}{}
	for _, s := range sizes {
		names[s.Name] = struct{}{}
	}
	return names
}

func (f *function) Iota(shape shapes.Shape, axis int) (value, error) {
	return f.iota(compute.OpTypeIota, shape.DType, axis, sizesOf(shape), func([]shapes.Shape) (shapes.Shape, error) { return shape.Clone(), nil })
}

func (f *function) DynamicIota(dtype dtypes.DType, axis int, sizes ...size) (value, error) {
	return f.iota(compute.OpTypeDynamicIota, dtype, axis, sizes, func([]shapes.Shape) (shapes.Shape, error) {
		return shapeinference.DynamicIota(dtype, axis, sizes, everyName(sizes))
	})
}

func (f *function) iota(op compute.OpType, dtype dtypes.DType, axis int, sizes []size, infer shapeRule) (value, error) {
	return f.sized(op, sizes, infer, func(g *graph.Graph, _ []*graph.Node, dims []int) *graph.Node {
		return convert(g.Iota(layouts.Shape{DType: kilnType(dtype), Dims: dims}, axis), dtype)
	})
}

func (f *function) Reshape(x value, dims ...int) (value, error) {
	own(&dims)
	return f.apply(compute.OpTypeReshape,
		func(x []shapes.Shape) (shapes.Shape, error) { return shapeinference.Reshape(x[0], dims) },
		func(x []*graph.Node) *graph.Node { return graph.Reshape(x[0], dims...) }, x)
}

// DynamicReshape infers the one size that has only a name.
func (f *function) DynamicReshape(x value, sizes ...size) (value, error) {
	given := slices.Clone(sizes)
	inferred := slices.IndexFunc(sizes, func(s size) bool { return s.Name != "" && s.Value == nil })
	if inferred >= 0 {
		given[inferred] = size{Static: 1}
	}
	return f.sized(compute.OpTypeDynamicReshape, given,
		func(x []shapes.Shape) (shapes.Shape, error) { return shapeinference.DynamicReshape(x[0], sizes) },
		func(_ *graph.Graph, x []*graph.Node, dims []int) *graph.Node {
			if inferred >= 0 {
				if layouts.Product(dims) == 0 {
					return graph.Errorf("reshape", x, "the size of axis %d cannot be inferred, as another is 0", inferred)
				}
				dims[inferred] = x[0].Shape.Size() / layouts.Product(dims)
			}
			return graph.Reshape(x[0], dims...)
		}, x)
}

func (f *function) BroadcastInDim(x value, shape shapes.Shape, axes []int) (value, error) {
	sizes := sizesOf(shape)
	return f.broadcast(compute.OpTypeBroadcastInDim, x, axes, sizes, func(x []shapes.Shape) (shapes.Shape, error) {
		return withType(shape.Clone(), x[0].DType), shapeinference.BroadcastInDim(x[0], shape, axes, everyName(sizes))
	})
}

func (f *function) DynamicBroadcastInDim(x value, axes []int, sizes ...size) (value, error) {
	return f.broadcast(compute.OpTypeDynamicBroadcastInDim, x, axes, sizes, func(x []shapes.Shape) (shapes.Shape, error) {
		return shapeinference.DynamicBroadcastInDim(x[0], axes, sizes, everyName(sizes))
	})
}

func (f *function) broadcast(op compute.OpType, x value, axes []int, sizes []size, infer shapeRule) (value, error) {
	own(&axes)
	return f.sized(op, sizes, infer, func(_ *graph.Graph, x []*graph.Node, dims []int) *graph.Node {
		return graph.BroadcastInDim(x[0], dims, axes...)
	}, x)
}

func (f *function) DynamicPad(x, fill value, axes ...compute.DynamicPadAxis) (value, error) {
	var sizes []size
	for _, a := range axes {
		sizes = append(sizes, size{Static: a.Start, Value: a.StartValue}, size{Static: a.End, Value: a.EndValue},
			size{Static: a.Interior, Value: a.InteriorValue})
	}
	return f.sized(compute.OpTypeDynamicPad, sizes,
		func(x []shapes.Shape) (shapes.Shape, error) { return shapeinference.DynamicPad(x[0], axes...) },
		func(_ *graph.Graph, x []*graph.Node, sizes []int) *graph.Node {
			var amounts []compute.PadAxis
			for s := range slices.Chunk(sizes, 3) {
				amounts = append(amounts, compute.PadAxis{Start: s[0], End: s[1], Interior: s[2]})
			}
			return pad(x[0], x[1], amounts)
		}, x, fill)
}

// NonZero counts in one stage, and finds the coordinates in the next.
func (f *function) NonZero(x value, config compute.NonZeroConfig) (value, error) {
	const op = compute.OpTypeNonZero
	if _, taken := f.axis(config.CountAxisName); taken {
		return nil, failed(op, fmt.Errorf("there is already an axis named %q", config.CountAxisName))
	}
	mask, count, err := two(f.applyMany(op, func(x []shapes.Shape) ([]shapes.Shape, error) {
		return []shapes.Shape{withType(x[0], dtypes.Bool), shapes.Make(dtypes.Int64)}, nil
	}, func(x []*graph.Node) []*graph.Node {
		mask := graph.Apply(graph.OpNotEqual, x[0], graph.ScalarLike(x[0], 0))
		return []*graph.Node{mask, nn.Count(mask)}
	}, x))
	if err != nil {
		return nil, err
	}
	return f.sized(op, []size{{Value: count}},
		func(x []shapes.Shape) (shapes.Shape, error) { return shapeinference.NonZero(x[0], config) },
		func(_ *graph.Graph, x []*graph.Node, count []int) *graph.Node {
			coordinates := nn.Coordinates(x[0], count[0])
			if config.Transpose {
				return graph.Transpose(coordinates, 1, 0)
			}
			return coordinates
		}, mask)
}
