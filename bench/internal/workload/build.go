package workload

import (
	"math"
	"slices"

	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

const normEpsilon = 1e-5

func (p *Program) add(v Value) ID {
	v.ID = ID(len(p.Values))
	if v.Type == "" {
		v.Type = p.Precision
	}
	p.Values = append(p.Values, &v)
	return v.ID
}

func (p *Program) dims(x ID) []int { return p.Values[x].Dims }

func (p *Program) width(x ID) int { return p.dims(x)[len(p.dims(x))-1] }

func (p *Program) withWidth(x ID, width int) []int {
	return ints.With(p.dims(x), len(p.dims(x))-1, width)
}

func (p *Program) input(dims ...int) ID {
	return p.add(Value{Op: Input, Dims: dims, fill: normal(0, 1)})
}

// weights are scaled so that a layer keeps the variance of its input.
func (p *Program) weights(dims ...int) ID {
	fanIn := layouts.Product(dims[:len(dims)-1])
	return p.add(Value{Op: Weight, Dims: dims, fill: normal(0, 1/math.Sqrt(float64(fanIn)))})
}

// vector returns a bias or a scale.
func (p *Program) vector(size int, mean float64) ID {
	return p.add(Value{Op: Weight, Dims: []int{size}, fill: normal(mean, 0.1)})
}

func (p *Program) scalar(x float64) ID { return p.add(Value{Op: Scalar, Number: x}) }

// apply adds an operation whose result has the dimensions of its first operand.
func (p *Program) apply(op Op, args ...ID) ID { return p.shaped(op, p.dims(args[0]), args...) }

func (p *Program) shaped(op Op, dims []int, args ...ID) ID {
	return p.add(Value{Op: op, Dims: dims, Args: args})
}

func (p *Program) fused(op Op, plain ID, args ...ID) ID {
	return p.add(Value{Op: op, Dims: p.dims(plain), Args: args, Plain: &plain})
}

func (p *Program) scale(x ID, factor float64) ID { return p.apply(Mul, x, p.scalar(factor)) }

func (p *Program) transpose(x ID, axes ...int) ID {
	return p.add(Value{Op: Transpose, Dims: ints.Pick(p.dims(x), axes), Args: []ID{x}, Axes: axes})
}

func (p *Program) matMul(x, y ID) ID { return p.shaped(MatMul, p.withWidth(x, p.width(y)), x, y) }

func (p *Program) project(x ID, width int) ID {
	if p.scheme != nil {
		return p.compressedProduct(x, width)
	}
	return p.matMul(x, p.weights(p.width(x), width))
}

func (p *Program) dense(x ID, width int) ID {
	w, bias := p.weights(p.width(x), width), p.vector(width, 0)
	return p.fused(Dense, p.apply(Add, p.matMul(x, w), bias), x, w, bias)
}

// layers returns the output of an MLP.
func (p *Program) layers(x ID, widths []int) ID {
	for i, width := range widths {
		if x = p.dense(x, width); i < len(widths)-1 {
			x = p.fused(DenseReLU, p.apply(ReLU, x), p.Values[x].Args...)
		}
	}
	return x
}

func (p *Program) silu(x ID) ID { return p.fused(SiLU, p.apply(Mul, x, p.apply(Sigmoid, x)), x) }

func (p *Program) rowMean(x ID) ID { return p.shaped(RowMean, p.withWidth(x, 1), x) }

func (p *Program) divideByRMS(x ID) ID {
	power := p.rowMean(p.apply(Mul, x, x))
	return p.apply(Div, x, p.apply(Sqrt, p.apply(Add, power, p.scalar(normEpsilon))))
}

func (p *Program) norm(op Op, plain ID, args ...ID) ID {
	y := p.fused(op, plain, args...)
	p.Values[y].Number = normEpsilon
	return y
}

func (p *Program) rmsNorm(x ID) ID {
	scale := p.vector(p.width(x), 1)
	return p.norm(RMSNorm, p.apply(Mul, p.divideByRMS(x), scale), x, scale)
}

func (p *Program) standardise(x ID) ID {
	return p.norm(LayerNorm, p.divideByRMS(p.apply(Sub, x, p.rowMean(x))), x)
}

func (p *Program) layerNorm(x ID) ID {
	scale, shift := p.vector(p.width(x), 1), p.vector(p.width(x), 0)
	return p.norm(LayerNorm, p.apply(Add, p.apply(Mul, p.standardise(x), scale), shift), x, scale, shift)
}

func (p *Program) attentionWeights(q, k ID) ID {
	return p.apply(Softmax, p.scale(p.matMul(q, p.transpose(k, 0, 1, 3, 2)), 1/math.Sqrt(float64(p.width(q)))))
}

func (p *Program) attention(q, k, v ID) ID {
	return p.fused(Attention, p.matMul(p.attentionWeights(q, k), v), q, k, v)
}

// sum adds up x along an axis, which goes.
func (p *Program) sum(x ID, axis int) ID {
	return p.add(Value{Op: Sum, Dims: slices.Delete(slices.Clone(p.dims(x)), axis, axis+1), Args: []ID{x}, Axes: []int{axis}})
}

func (p *Program) squares(x ID) ID { return p.sum(p.apply(Mul, x, x), len(p.dims(x))-1) }

func (p *Program) reshape(x ID, dims ...int) ID { return p.shaped(Reshape, dims, x) }

// slice takes some dimensions' worth of x, from the starts on.
func (p *Program) slice(x ID, dims []int, starts ...int) ID {
	return p.add(Value{Op: Slice, Dims: dims, Args: []ID{x}, Axes: starts})
}

// ids returns an input of ids below a limit.
func (p *Program) ids(count, limit int) ID {
	return p.add(Value{Op: Input, Type: I32, Dims: []int{count}, fill: skewed(limit)})
}
