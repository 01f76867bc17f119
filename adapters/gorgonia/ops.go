package kiln

import (
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/layouts"
)

// call is a node whose operands have been translated.
type call struct {
	*compiler
	node  *gorgonia.Node
	op    gorgonia.Op
	shape layouts.Shape // of the node
	args  []*graph.Node
}

// translations holds the ops, by the name of their type. Each gives the node's
// elements in order, and is then reshaped to the node's dimensions.
var translations = map[string]func(call) *graph.Node{
	"":               input,
	"constantTensor": input, // it shares the user's memory, which may change
	"constantScalar": constant,
	"Iop":            operand,
	"reshapeOp":      operand,
	"elemUnaryOp":    unary,
	"elemBinOp":      binary,
	"minBetween":     func(c call) *graph.Node { return graph.Apply(graph.OpMin, c.aligned()...) },
	"maxBetween":     func(c call) *graph.Node { return graph.Apply(graph.OpMax, c.aligned()...) },
	"linAlgBinOp":    product,
	"tensordotOp":    tensordot,
	"sumOp":          reduction(graph.OpAdd),
	"maxOp":          reduction(graph.OpMax),
	"sizeOp":         size,
	"repeatOp":       repeat,
	"transposeOp":    func(c call) *graph.Node { return graph.Transpose(c.args[0], field[[]int](c.op, "pattern")...) },
	"concatOp":       func(c call) *graph.Node { return graph.Concat(field[int](c.op, "axis"), c.args...) },
	"sliceOp":        slice,
	"sliceIncrOp":    sliceGradient,
	"softmaxOp":      softmax,
	"softmaxDiffOp":  softmaxGradient,
	"dropoutOp":      func(c call) *graph.Node { return dropout(c, c.node, c.args[0]) },
	"dropoutDiffOp":  func(c call) *graph.Node { return dropout(c, c.operands[c.node][1], c.aligned()[2]) },
}

// aligned returns the operands with the node's dimensions.
func (c call) aligned() []*graph.Node {
	args := make([]*graph.Node, len(c.args))
	for i, arg := range c.args {
		if arg.Shape.Size() == 1 {
			args[i] = graph.Broadcast(graph.Reshape(arg), c.shape.Dims...)
		} else {
			args[i] = graph.Reshape(arg, c.shape.Dims...)
		}
	}
	return args
}

func input(c call) *graph.Node { return c.parameter(c.node, describe(c.node), c.node.Value) }

func operand(c call) *graph.Node { return c.args[0] }

func constant(c call) *graph.Node {
	at, err := c.forms[c.node].locate(c.node.Value())
	if err != nil {
		return c.fail(c.node, err)
	}
	literal, err := graph.NewLiteral(c.shape, slices.Clone(at.data))
	if err != nil {
		return c.fail(c.node, err)
	}
	return c.graph.Constant(literal)
}

// The kinds of linAlgBinOp.
const (
	matrixMatrix = iota
	matrixVector
	vectorVector
	outerProduct
	batchedMatrices
)

func product(c call) *graph.Node {
	x, y := c.args[0], c.args[1]
	flat := func(v *graph.Node) *graph.Node { return graph.Reshape(v, v.Shape.Size()) }
	xAxis, yAxis := x.Shape.Rank()-1, y.Shape.Rank()-2
	if field[bool](c.op, "transA") {
		xAxis--
	}
	if field[bool](c.op, "transB") {
		yAxis++
	}
	switch kind := field[byte](c.op, "āBinaryOperator"); kind {
	case matrixMatrix, batchedMatrices:
		var batch []int
		for a := range x.Shape.Rank() - 2 {
			batch = append(batch, a)
		}
		return graph.Dot(x, []int{xAxis}, batch, y, []int{yAxis}, batch)
	case matrixVector:
		return graph.Dot(x, []int{xAxis}, nil, flat(y), []int{0}, nil)
	case vectorVector:
		return graph.MatMul(flat(x), flat(y))
	case outerProduct:
		return graph.Mul(graph.Reshape(x, x.Shape.Size(), 1), flat(y))
	default:
		return graph.Errorf("product", c.args, "kind %d is not supported", kind)
	}
}

func tensordot(c call) *graph.Node {
	return graph.Dot(c.args[0], field[[]int](c.op, "aAxes"), nil, c.args[1], field[[]int](c.op, "bAxes"), nil)
}

func reduction(op graph.Op) func(call) *graph.Node {
	return func(c call) *graph.Node { return graph.Reduce(op, c.args[0], field[[]int](c.op, "along")...) }
}

func size(c call) *graph.Node {
	return graph.ScalarLike(c.args[0], float64(c.args[0].Shape.Dims[field[int](c.op, "axis")]))
}

// repeat repeats each element along an axis. Its count is a sizeOp, and so shows in the shapes.
func repeat(c call) *graph.Node {
	x, axis := c.args[0], field[int](c.op, "along")
	count := c.shape.Size() / x.Shape.Size()
	split := func(inner int) []int {
		return slices.Concat(c.shape.Dims[:axis], []int{c.shape.Dims[axis] / count, inner}, c.shape.Dims[axis+1:])
	}
	return graph.Broadcast(graph.Reshape(x, split(1)...), split(count)...)
}

func softmax(c call) *graph.Node {
	if field[bool](c.op, "isLog") {
		return nn.LogSoftmax(c.args[0], softmaxAxis(c))
	}
	return nn.Softmax(c.args[0], softmaxAxis(c))
}

func softmaxGradient(c call) *graph.Node {
	args := c.aligned()
	if field[bool](c.op, "isLog") {
		return nn.LogSoftmaxGradient(args[1], args[2], softmaxAxis(c))
	}
	return nn.SoftmaxGradient(args[1], args[2], softmaxAxis(c))
}

func softmaxAxis(c call) int {
	switch axis := field[int](c.op, "axis"); {
	case axis == -1 && c.node.IsColVec():
		return 0
	case axis < 0:
		return axis + c.shape.Rank()
	default:
		return axis
	}
}

// dropout applies to x the mask of a dropoutOp, which each run draws from the op's own generator.
func dropout(c call, forward *gorgonia.Node, x *graph.Node) *graph.Node {
	op := forward.Op()
	rate, training := field[float64](op, "probability"), address[bool](op, "isTraining")
	if !watch(c.compiler, func() bool { return *training }) || rate == 0 {
		return x
	}
	if c.noise[forward] == nil {
		draw, noise := field[func() float64](op, "rndGen"), newTensor(forward.Dtype(), c.shape.Dims)
		c.noise[forward] = c.parameter(forward, "the noise of "+describe(forward), func() gorgonia.Value {
			switch noise.Dtype() {
			case tensor.Float32:
				fill(noise.Float32s(), draw)
			case tensor.Float64:
				fill(noise.Float64s(), draw)
			}
			return noise
		})
	}
	return nn.Dropout(x, c.noise[forward], rate)
}

func fill[T float32 | float64](flat []T, draw func() float64) {
	for i := range flat {
		flat[i] = T(draw())
	}
}

// watch returns a setting of an op that users may change between runs, and has
// the program compiled again when they do.
func watch[T comparable](c *compiler, current func() T) T {
	compiled := current()
	c.program.changes = append(c.program.changes, func() bool { return current() != compiled })
	return compiled
}
