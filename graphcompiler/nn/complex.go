package nn

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// Real returns the real parts of complex numbers or of floats.
func Real(x *graph.Node) *graph.Node {
	if holds(x, layouts.Float) {
		return x
	}
	return graph.Apply(graph.OpReal, x)
}

// Imag returns the imaginary parts of complex numbers or of floats.
func Imag(x *graph.Node) *graph.Node {
	if holds(x, layouts.Float) {
		return graph.Broadcast(graph.ScalarLike(x, 0), x.Shape.Dims...)
	}
	return graph.Apply(graph.OpImag, x)
}

// Conj returns the conjugates of complex numbers or of floats.
func Conj(x *graph.Node) *graph.Node {
	if holds(x, layouts.Float) {
		return x
	}
	return graph.Apply(graph.OpComplex, Real(x), graph.Apply(graph.OpNeg, Imag(x)))
}

// ByParts applies an op such as graph.OpFloor to floats, or to each part of complex numbers.
func ByParts(op graph.Op, x *graph.Node) *graph.Node {
	if holds(x, layouts.Complex) {
		return graph.Apply(graph.OpComplex, graph.Apply(op, Real(x)), graph.Apply(op, Imag(x)))
	}
	return graph.Apply(op, x)
}

// holds reports whether x is sound and its type is of the class.
func holds(x *graph.Node, class layouts.Class) bool { return x.Err() == nil && x.Shape.DType.Is(class) }
