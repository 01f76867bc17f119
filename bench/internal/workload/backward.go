package workload

import "slices"

// backward writes out the gradients of a mean square, for the reference and the
// engines that cannot derive them, and calls step with that of each weight.
func (p *Program) backward(loss ID, step func(weight, gradient ID)) {
	forward := slices.Clone(p.Values[:loss+1])
	trained := make([]bool, len(forward))
	for i, v := range forward {
		trained[i] = v.Op == Weight || slices.ContainsFunc(v.Args, func(x ID) bool { return trained[x] })
	}
	gradients, fused := map[ID]ID{}, map[ID]ID{}
	for _, v := range slices.Backward(forward) {
		dy, reached := gradients[v.ID]
		y, isPlain := fused[v.ID]
		if !isPlain {
			y = v.ID
		}
		switch {
		case !reached && v.ID != loss:
		case v.Op == Weight:
			step(v.ID, dy)
		case v.Plain != nil:
			gradients[*v.Plain], fused[*v.Plain] = dy, y
		default:
			for i, x := range v.Args {
				if !trained[x] {
					continue
				}
				dx := p.operandGradient(v, i, y, dy)
				if sum, found := gradients[x]; found {
					dx = p.apply(Add, sum, dx)
				}
				gradients[x] = dx
			}
		}
	}
}

// operandGradient carries dy back to operand i of v, whose value is y.
func (p *Program) operandGradient(v *Value, i int, y, dy ID) ID {
	x, dims := v.Args[0], p.dims(v.Args[i])
	slid := func(op Op, args ...ID) ID {
		return p.add(Value{Op: op, Dims: dims, Args: args, Side: v.Side, Stride: v.Stride})
	}
	switch {
	case v.Op == MeanSquare:
		return p.scale(x, 2/float64(p.Values[x].Size()))
	case v.Op == Add && len(dims) < len(v.Dims):
		return p.sum(dy, 0)
	case v.Op == Add, v.Op == Sub && i == 0:
		return dy
	case v.Op == Sub: // of a number for each row
		return p.scale(p.rowSum(dy), -1)
	case v.Op == Mul && len(dims) < len(v.Dims):
		return p.sum(p.apply(Mul, dy, x), 0)
	case v.Op == Mul && p.width(dy) < p.width(x):
		return p.apply(Mul, v.Args[1-i], dy)
	case v.Op == Mul:
		return p.apply(Mul, dy, v.Args[1-i])
	case v.Op == Div && i == 0:
		return p.apply(Div, dy, v.Args[1])
	case v.Op == Div: // by a number for each row
		return p.scale(p.apply(Div, p.rowSum(p.apply(Mul, dy, y)), v.Args[1]), -1)
	case v.Op == Sqrt:
		return p.scale(p.apply(Div, dy, y), 0.5)
	case v.Op == RowMean: // it is left to broadcast
		return p.scale(dy, 1/float64(p.width(x)))
	case v.Op == Softmax:
		return p.apply(Mul, p.apply(Sub, dy, p.rowSum(p.apply(Mul, dy, y))), y)
	case v.Op == Tanh:
		return p.apply(Sub, dy, p.apply(Mul, p.apply(Mul, dy, y), y))
	case v.Op == Sigmoid:
		return p.apply(Mul, dy, p.apply(Sub, y, p.apply(Mul, y, y)))
	case v.Op == ReLU:
		return p.apply(ReLUGrad, dy, y)
	case v.Op == Reshape:
		return p.shaped(Reshape, dims, dy)
	case v.Op == Transpose:
		back := make([]int, len(v.Axes))
		for to, from := range v.Axes {
			back[from] = to
		}
		return p.transpose(dy, back...)
	case v.Op == MatMul && i == 0:
		return p.matMul(dy, p.flipped(v.Args[1]))
	case v.Op == MatMul:
		return p.matMul(p.flipped(x), dy)
	case v.Op == MaxPool:
		return slid(MaxPoolGrad, x, dy)
	case v.Op == Conv && i == 0:
		return slid(ConvImageGrad, v.Args[1], dy)
	case v.Op == Conv && i == 1:
		return slid(ConvFilterGrad, x, dy)
	case v.Op == Conv:
		return p.sum(p.reshape(dy, v.Size()/dims[0], dims[0]), 0)
	}
	panic("the benchmark has no gradient of " + v.Op)
}

func (p *Program) rowSum(x ID) ID { return p.scale(p.rowMean(x), float64(p.width(x))) }

// flipped transposes a matrix, or those of each head.
func (p *Program) flipped(x ID) ID {
	if len(p.dims(x)) == 2 {
		return p.transpose(x, 1, 0)
	}
	return p.transpose(x, 0, 1, 3, 2)
}
