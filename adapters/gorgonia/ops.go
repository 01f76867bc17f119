package kiln

import (
	"bytes"
	"slices"

	"gorgonia.org/gorgonia"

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
	"":                    input,
	"constantTensor":      input, // it shares the user's memory, which may change
	"constantScalar":      constant,
	"reshapeOp":           operand,
	"elemUnaryOp":         unary,
	"elemBinOp":           binary,
	"minBetween":          func(c call) *graph.Node { return graph.Apply(graph.OpMin, c.aligned()...) },
	"maxBetween":          func(c call) *graph.Node { return graph.Apply(graph.OpMax, c.aligned()...) },
	"linAlgBinOp":         product,
	"tensordotOp":         tensordot,
	"sumOp":               reduction(graph.OpAdd),
	"maxOp":               reduction(graph.OpMax),
	"sizeOp":              size,
	"repeatOp":            repeat,
	"transposeOp":         func(c call) *graph.Node { return graph.Transpose(c.args[0], field[[]int](c.op, "pattern")...) },
	"concatOp":            func(c call) *graph.Node { return graph.Concat(field[int](c.op, "axis"), c.args...) },
	"sliceOp":             slice,
	"sliceIncrOp":         sliceGradient,
	"softmaxOp":           softmax,
	"softmaxDiffOp":       softmaxGradient,
	"dropoutOp":           func(c call) *graph.Node { return dropout(c, c.node, c.args[0]) },
	"dropoutDiffOp":       func(c call) *graph.Node { return dropout(c, c.operands[c.node][1], c.aligned()[2]) },
	"randomOp":            random,
	"dtConvOp":            func(c call) *graph.Node { return graph.Convert(c.args[0], c.shape.DType) },
	"atOp":                at,
	"diagFlatOp":          diagonal,
	"byIndicesOp":         byIndices,
	"byIndicesOpDiffOp":   byIndicesGradient,
	"sparsemaxOp":         func(c call) *graph.Node { return nn.Sparsemax(c.args[0], axisOf(c.node)) },
	"sparsemaxDiffOp":     sparsemaxGradient,
	"im2colOp":            im2col,
	"col2imOp":            col2im,
	"maxPoolOp":           maxPool,
	"maxPoolDiffOp":       maxPoolGradient,
	"avgPoolOp":           averagePool,
	"avgPoolDiffOp":       averagePoolGradient,
	"globalAveragePoolOp": func(c call) *graph.Node { return nn.Mean(c.args[0], 2, 3) },
	"upsampleOp":          upsample,
	"upsampleDiffOp":      upsampleGradient,
	"BatchNormOp":         withBatchNorm(batchNorm.forward),
	"batchnormDiffOp":     withBatchNorm(batchNorm.gradient),
	"GroupNormOp":         groupNorm,
	"groupNormDiffOp":     groupNormGradient,
}

func (c call) apply() *graph.Node {
	switch {
	case isCustom(c.node):
		return custom(c)
	case opName(c.node) == "Iop":
		return identity(c)
	}
	return translations[opName(c.node)](c)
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

func flat(x *graph.Node) *graph.Node { return graph.Reshape(x, x.Shape.Size()) }

func input(c call) *graph.Node { return c.input(c.node) }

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
	c.program.changes = append(c.program.changes, func() bool { return !bytes.Equal(at.data, literal.Bytes()) })
	return c.graph.Constant(literal)
}

func reduction(op graph.Op) func(call) *graph.Node {
	return func(c call) *graph.Node { return graph.Reduce(op, c.args[0], field[[]int](c.op, "along")...) }
}

func size(c call) *graph.Node {
	x := c.args[0]
	if x.Shape.Rank() == 0 {
		return graph.ScalarLike(x, 1)
	}
	return graph.ScalarLike(x, float64(x.Shape.Dims[field[int](c.op, "axis")]))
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
	if field[int](c.op, "axis") == -1 && c.node.IsColVec() {
		return 0
	}
	return axisOf(c.node)
}

// axisOf returns the axis of n's op, which counts from the end if it is negative.
func axisOf(n *gorgonia.Node) int {
	axis := field[int](n.Op(), "axis")
	if axis < 0 {
		return axis + len(n.Shape())
	}
	return axis
}

func sparsemaxGradient(c call) *graph.Node {
	return nn.SparsemaxGradient(c.args[0], c.aligned()[1], axisOf(c.operands[c.node][0]))
}

// watch returns a setting of an op that users may change between runs, and has
// the program compiled again when they do.
func watch[T comparable](c *compiler, current func() T) T {
	compiled := current()
	c.program.changes = append(c.program.changes, func() bool { return current() != compiled })
	return compiled
}
