package gomlx

import (
	"fmt"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

func init() { supports(compute.OpTypeDynamicShape, compute.OpTypeDynamicDimensionSize) }

func (f *function) DynamicShape(x value) (value, error) {
	return f.measure(compute.OpTypeDynamicShape, x,
		func(x []shapes.Shape) (shapes.Shape, error) { return shapes.Make(dtypes.Int64, x[0].Rank()), nil },
		func(x []*graph.Node) *graph.Node {
			return graph.Const(x[0].Graph(), int64s(x[0].Shape.Dims...), x[0].Shape.Rank())
		})
}

func (f *function) DynamicDimensionSize(x value, axis int) (value, error) {
	return f.measure(compute.OpTypeDynamicDimensionSize, x, func(x []shapes.Shape) (shapes.Shape, error) {
		if axis < 0 || axis >= x[0].Rank() {
			return x[0], fmt.Errorf("there is no axis %d", axis)
		}
		return shapes.Make(dtypes.Int64), nil
	}, func(x []*graph.Node) *graph.Node { return graph.Const(x[0].Graph(), int64s(x[0].Shape.Dims[axis])) })
}

func (f *function) measure(op compute.OpType, x value, infer shapeRule, build rule) (value, error) {
	return only(f.record(&step{call: op, measures: true, build: func(_ *replay, x []*graph.Node) []*graph.Node {
		return []*graph.Node{build(x)}
	}}, infer.many(), []value{x}))
}

func int64s(sizes ...int) []int64 {
	wide := make([]int64, len(sizes))
	for i, size := range sizes {
		wide[i] = int64(size)
	}
	return wide
}

// axisOf is where the size of a named axis can be read.
type axisOf struct {
	tensor *tensor
	axis   int
}

// nameAxes notes the names of the dynamic axes that t is the first to have.
func (f *function) nameAxes(t *tensor) {
	for a, name := range t.shape.AxisNames {
		if _, known := f.axes[name]; !known && t.shape.IsAxisDynamic(a) {
			f.axes[name] = axisOf{t, a}
		}
	}
}

// axis looks a name up in f and then in the functions that enclose it.
func (f *function) axis(name string) (at axisOf, known bool) {
	for scope := f; scope != nil && !known; scope = scope.parent {
		at, known = scope.axes[name]
	}
	return at, known
}

// size is a number that decides a shape: a scalar value if it has one, else the
// size of the axis that it names, else the static number.
type size = compute.DynamicDimensionSpec

func sizesOf(shape shapes.Shape) []size {
	sizes := make([]size, shape.Rank())
	for a, static := range shape.Dimensions {
		if sizes[a].Static = static; static == shapes.DynamicDim && a < len(shape.AxisNames) {
			sizes[a] = size{Name: shape.AxisNames[a]}
		}
	}
	return sizes
}

// resolve returns sizes with a value for each one that has only a name.
func (f *function) resolve(sizes []size) (_ []size, err error) {
	own(&sizes)
	for i, s := range sizes {
		if s.Name == "" || s.Value != nil {
			continue
		}
		at, known := f.axis(s.Name)
		if !known {
			return nil, fmt.Errorf("no value has a dynamic axis named %q", s.Name)
		}
		if sizes[i].Value, err = f.DynamicDimensionSize(at.tensor, at.axis); err != nil {
			return nil, err
		}
	}
	return sizes, nil
}

// sizedRules builds an op's results in a graph, given also the numbers that its sizes stand for.
type sizedRules func(g *graph.Graph, x []*graph.Node, sizes []int) []*graph.Node

// applySized records an op that takes sizes beside its operands.
func (f *function) applySized(op compute.OpType, sizes []size, infer shapeRules, build sizedRules, operands ...value) ([]value, error) {
	if err := f.check(op); err != nil {
		return nil, err
	}
	sizes, err := f.resolve(sizes)
	if err != nil {
		return nil, failed(op, err)
	}
	s, count, all := &step{call: op}, len(operands), slices.Clone(operands)
	for i := range sizes {
		if sizes[i].Value == nil {
			continue
		}
		t, err := f.integer(sizes[i].Value)
		if err != nil {
			return nil, failed(op, fmt.Errorf("size %d: %w", i, err))
		}
		sizes[i].Value, s.fixed, all = t, append(s.fixed, t), append(all, t)
	}
	s.build = func(r *replay, x []*graph.Node) []*graph.Node {
		numbers := make([]int, len(sizes))
		for i, size := range sizes {
			numbers[i] = size.Static
			if t, ok := size.Value.(*tensor); ok {
				number := int64(r.node(t).Literal.Bits())
				if number < -layouts.MaxElements || number > layouts.MaxElements {
					return []*graph.Node{graph.Errorf("size", nil, "%d is over the limit of %d", number, layouts.MaxElements)}
				}
				numbers[i] = int(number)
			}
		}
		return build(r.graph, x[:count], numbers)
	}
	return f.record(s, infer.first(count), all)
}

// integer returns a value that holds one integer, as an Int64.
func (f *function) integer(v value) (*tensor, error) {
	t, err := f.tensor(v)
	switch {
	case err != nil:
		return nil, err
	case !t.shape.DType.IsInt() || t.shape.DynamicSize() != 1:
		return nil, fmt.Errorf("%v is not one integer", t.shape)
	case t.shape.DType != dtypes.Int64:
		if v, err = f.ConvertDType(t, dtypes.Int64); err != nil {
			return nil, err
		}
	}
	return v.(*tensor), nil
}
