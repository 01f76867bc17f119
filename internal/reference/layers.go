package reference

import "math"

// Softmax returns exp(x − max) ÷ Σ exp(x − max) along an axis.
func Softmax(x *Tensor, axis int) *Tensor {
	weights := Apply("exp", Apply("sub", x, ReduceKeep("max", x, axis)))
	return quotient(weights, ReduceKeep("add", weights, axis))
}

// RMSNorm returns x ÷ √(mean(x²) + epsilon) along an axis.
func RMSNorm(x *Tensor, axis int, epsilon float64) *Tensor {
	return quotient(x, Apply("sqrt", Apply("add", mean(Apply("mul", x, x), axis), unrounded(x.Type, epsilon))))
}

// LayerNorm returns x with mean 0 and variance 1 along an axis.
func LayerNorm(x *Tensor, axis int, epsilon float64) *Tensor {
	return RMSNorm(Apply("sub", x, mean(x, axis)), axis, epsilon)
}

// Attention returns softmax(query·keyᵀ × scale)·value, for operands of [batch, heads,
// positions, features]. Each head of the keys serves a run of the query's heads. If
// it is causal, a query sees no key after its own position.
func Attention(query, key, value *Tensor, scale float64, causal bool) *Tensor {
	wide, batch := query.Type.wide(), []int{0, 1}
	spread := func(x *Tensor) *Tensor {
		return rearrange(Convert(x, wide), []int{x.Dims[0], query.Dims[1], x.Dims[2], x.Dims[3]}, func(index, source []int) {
			copy(source, index)
			source[1] = index[1] * x.Dims[1] / query.Dims[1]
		})
	}
	scores := Apply("mul", Dot(spread(query), []int{3}, batch, spread(key), []int{3}, batch), Scalar(wide, scale))
	if causal {
		scores = Apply("select", Apply("less", Iota(Int32, scores.Dims, 2), Iota(Int32, scores.Dims, 3)), Scalar(wide, math.Inf(-1)), scores)
	}
	return Convert(Dot(Softmax(scores, 3), []int{3}, batch, spread(value), []int{2}, batch), query.Type)
}

// Scalar returns a tensor of rank 0.
func Scalar(t Type, x float64) *Tensor { return &Tensor{Type: t, Elements: []Element{t.FromFloat(x)}} }

// unrounded is a scalar of a layer's own, which keeps the precision that narrow types are computed in.
func unrounded(t Type, x float64) *Tensor {
	return &Tensor{Type: t, Elements: []Element{t.wide().FromFloat(x)}}
}

func mean(x *Tensor, axis int) *Tensor {
	return quotient(ReduceKeep("add", x, axis), unrounded(x.Type, float64(x.Dims[axis])))
}

// quotient admits both x ÷ y and x × (1 ÷ y), as a layer's definition does not say which.
func quotient(x, y *Tensor) *Tensor {
	divided, scaled := Apply("div", x, y), Apply("mul", x, Apply("div", Scalar(y.Type, 1), y))
	return Generate(x.Type, divided.Dims, func(i []int) Element { return divided.At(i).union(scaled.At(i)) })
}
