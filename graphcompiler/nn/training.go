package nn

import "github.com/kiln/kiln/graphcompiler/graph"

// SoftmaxGradient returns the gradient for the operand of Softmax, given its
// result y and the gradient dy for that.
func SoftmaxGradient(y, dy *graph.Node, axis int) *graph.Node {
	return graph.Mul(graph.Sub(dy, graph.ReduceKeep(graph.OpAdd, graph.Mul(y, dy), axis)), y)
}

// LogSoftmaxGradient is SoftmaxGradient for LogSoftmax.
func LogSoftmaxGradient(y, dy *graph.Node, axis int) *graph.Node {
	return graph.Sub(dy, graph.Mul(graph.Apply(graph.OpExp, y), graph.ReduceKeep(graph.OpAdd, dy, axis)))
}

// Dropout zeroes a share of x, given by rate, and scales the rest up to make up
// for it. The noise, uniform in [0, 1), chooses the elements. With the same
// noise, Dropout is its own gradient.
func Dropout(x, noise *graph.Node, rate float64) *graph.Node {
	share := graph.ScalarLike(x, 1-rate)
	return graph.Select(graph.Apply(graph.OpLess, noise, share), graph.Div(x, share), graph.ScalarLike(x, 0))
}
