package nn

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// Dense is an affine map of the last axis of a tensor.
type Dense struct {
	Weight     *graph.Node // [inputs, outputs…]
	Transposed bool        // Weight is [outputs…, inputs] instead
	Bias       *graph.Node // an element for each output, or nil
}

// Apply maps [batch…, inputs] to [batch…, outputs…].
func (d Dense) Apply(x *graph.Node) *graph.Node {
	inputAxis, outputs, bad := d.axes(x)
	if bad != nil {
		return bad
	}
	y := graph.Dot(x, []int{x.Shape.Rank() - 1}, nil, d.Weight, []int{inputAxis}, nil)
	if d.Bias == nil {
		return y
	}
	return graph.Add(y, graph.Reshape(d.Bias, outputs...))
}

// Gradient carries dy, the gradient of a loss by Apply's result, back to its
// operands. dBias is nil if Bias is.
func (d Dense) Gradient(x, dy *graph.Node) (dx, dWeight, dBias *graph.Node) {
	inputAxis, outputs, bad := d.axes(x)
	if bad == nil {
		bad = checkDims("dense gradient", dy, slices.Concat(x.Shape.Dims[:x.Shape.Rank()-1], outputs)...)
	}
	if bad != nil {
		return bad, bad, bad
	}
	batch, results := ints.Below(x.Shape.Rank()-1), ints.Below(dy.Shape.Rank())[x.Shape.Rank()-1:]
	dx = graph.Dot(dy, results, nil, d.Weight, ints.Others(d.Weight.Shape.Rank(), inputAxis), nil)
	if d.Transposed {
		dWeight = graph.Dot(dy, batch, nil, x, batch, nil)
	} else {
		dWeight = graph.Dot(x, batch, nil, dy, batch, nil)
	}
	if d.Bias != nil {
		dBias = graph.Reshape(graph.Reduce(graph.OpAdd, dy, batch...), d.Bias.Shape.Dims...)
	}
	return dx, dWeight, dBias
}

// axes returns the weight's input axis and its other dimensions, or a failed node if x does not suit it.
func (d Dense) axes(x *graph.Node) (inputAxis int, outputs []int, bad *graph.Node) {
	args := append([]*graph.Node{x, d.Weight}, present(d.Bias)...)
	if bad := graph.Failed(args...); bad != nil {
		return 0, nil, bad
	}
	dims := d.Weight.Shape.Dims
	if d.Transposed {
		inputAxis = len(dims) - 1
	}
	if x.Shape.Rank() == 0 || len(dims) == 0 || dims[inputAxis] != x.Shape.Dims[x.Shape.Rank()-1] {
		return 0, nil, graph.Errorf("dense", args, "the operand's last axis and the weight's input axis must have one size")
	}
	outputs = slices.Delete(slices.Clone(dims), inputAxis, inputAxis+1)
	if d.Bias != nil && d.Bias.Shape.Size() != layouts.Product(outputs) {
		return 0, nil, graph.Errorf("dense", args, "the bias must have an element for each of %v outputs", outputs)
	}
	return inputAxis, outputs, nil
}
