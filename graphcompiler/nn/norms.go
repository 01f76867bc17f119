package nn

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// RMSNorm returns x ÷ √(mean(x²) + epsilon), with the mean taken over the axes.
func RMSNorm(x *graph.Node, epsilon float64, axes ...int) *graph.Node {
	return Norm{Axes: axes, Epsilon: epsilon, RMS: true}.Apply(x)
}

// LayerNorm returns (x − mean(x)) ÷ √(variance(x) + epsilon), both taken over the axes.
func LayerNorm(x *graph.Node, epsilon float64, axes ...int) *graph.Node {
	return Norm{Axes: axes, Epsilon: epsilon}.Apply(x)
}

// Norm is LayerNorm or RMSNorm, times (Scale + ScaleShift), plus Offset.
type Norm struct {
	Axes    []int
	Epsilon float64
	RMS     bool
	// Scale and Offset may be nil. Each broadcasts to the operand, or else has an
	// element for each point of Axes.
	Scale, Offset *graph.Node
	ScaleShift    float64
	// Precision, if it is wider than the operand's type, is that of the arithmetic.
	Precision layouts.DType
}

// Apply returns x, normalised.
func (n Norm) Apply(x *graph.Node) *graph.Node {
	if bad := n.check(x); bad != nil {
		return bad
	}
	y, _ := n.standardize(x)
	if y = n.scaled(y); n.Offset != nil {
		y = graph.Add(y, n.place(n.Offset, y))
	}
	return ConvertLike(y, x)
}

// Gradient carries dy, the gradient of a loss by Apply's result, back to its
// operands. It is nil for one that is nil.
func (n Norm) Gradient(x, dy *graph.Node) (dx, dScale, dOffset *graph.Node) {
	bad := n.check(x)
	if bad == nil {
		bad = checkDims("norm gradient", dy, x.Shape.Dims...)
	}
	if bad != nil {
		return bad, bad, bad
	}
	standard, inverse := n.standardize(x)
	dy = ConvertLike(dy, standard)
	dStandard := n.scaled(dy)
	dx = graph.Sub(n.centre(dStandard), graph.Mul(standard, meanKeep(graph.Mul(dStandard, standard), n.Axes)))
	return ConvertLike(graph.Mul(dx, inverse), x), n.collect(n.Scale, graph.Mul(dy, standard)), n.collect(n.Offset, dy)
}

func (n Norm) check(x *graph.Node) *graph.Node {
	args := append([]*graph.Node{x}, present(n.Scale, n.Offset)...)
	for _, arg := range args {
		if bad := checkClass("norm", arg, layouts.Float); bad != nil {
			return bad
		}
	}
	switch {
	case graph.Reverse(x, n.Axes...).Err() != nil:
		return graph.Errorf("norm", args, "axes %v are repeated or out of range", n.Axes)
	case n.Precision != 0 && !n.Precision.Is(layouts.Float):
		return graph.Errorf("norm", args, "the precision, %v, is not a float type", n.Precision)
	}
	for _, parameter := range args[1:] {
		if bad := graph.Failed(n.place(parameter, x)); bad != nil {
			return bad
		}
	}
	return nil
}

// standardize returns x with unit deviation, and the factor that gave it that.
func (n Norm) standardize(x *graph.Node) (standard, inverse *graph.Node) {
	if x = Widen(x); n.Precision.Size() > x.Shape.DType.Size() {
		x = graph.Convert(x, n.Precision)
	}
	x = n.centre(x)
	inverse = Rsqrt(plus(meanKeep(square(x), n.Axes), n.Epsilon))
	return graph.Mul(x, inverse), inverse
}

func (n Norm) centre(x *graph.Node) *graph.Node {
	if n.RMS {
		return x
	}
	return graph.Sub(x, meanKeep(x, n.Axes))
}

func (n Norm) scaled(x *graph.Node) *graph.Node {
	if n.Scale == nil {
		return x
	}
	scale := n.place(n.Scale, x)
	if n.ScaleShift != 0 {
		scale = plus(scale, n.ScaleShift)
	}
	return graph.Mul(x, scale)
}

// place gives a parameter the type and rank of x.
func (n Norm) place(parameter, x *graph.Node) *graph.Node {
	dims := slices.Repeat([]int{1}, x.Shape.Rank())
	for _, a := range n.Axes {
		dims[a] = x.Shape.Dims[a]
	}
	broadcasts := fills(parameter, x.Shape.Dims...)
	switch {
	case broadcasts && parameter.Shape.Rank() == len(dims):
		dims = parameter.Shape.Dims
	case parameter.Shape.Size() == layouts.Product(dims):
	case broadcasts:
		dims = append(slices.Repeat([]int{1}, len(dims)-parameter.Shape.Rank()), parameter.Shape.Dims...)
	default:
		return graph.Errorf("norm", []*graph.Node{x, parameter}, "the parameter neither broadcasts nor covers axes %v", n.Axes)
	}
	return graph.Reshape(ConvertLike(parameter, x), dims...)
}

// collect sums a gradient over the axes along which a parameter repeats.
func (n Norm) collect(parameter, gradient *graph.Node) *graph.Node {
	if parameter == nil {
		return nil
	}
	dims := n.place(parameter, gradient).Shape.Dims
	repeated := slices.DeleteFunc(ints.Below(len(dims)), func(a int) bool { return dims[a] != 1 })
	return ConvertLike(graph.Reshape(graph.Reduce(graph.OpAdd, gradient, repeated...), parameter.Shape.Dims...), parameter)
}
