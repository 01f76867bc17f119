package nn

import "github.com/kiln/kiln/graphcompiler/graph"

// RMSNorm returns x ÷ √(mean(x²) + epsilon), with the mean taken over the axes.
// Multiply the result by the learned scale, if there is one.
func RMSNorm(x *graph.Node, epsilon float64, axes ...int) *graph.Node {
	return graph.Mul(x, Rsqrt(plus(meanKeep(square(x), axes), epsilon)))
}

// LayerNorm returns (x − mean(x)) ÷ √(variance(x) + epsilon), both taken over
// the axes. Apply the learned scale and offset to the result, if there are any.
func LayerNorm(x *graph.Node, epsilon float64, axes ...int) *graph.Node {
	return RMSNorm(graph.Sub(x, meanKeep(x, axes)), epsilon, axes...)
}
