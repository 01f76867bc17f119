package reference

import "slices"

// rearrange returns a tensor of x's elements. locate turns an index into the result into one into x.
func rearrange(x *Tensor, dims []int, locate func(index, source []int)) *Tensor {
	source := make([]int, len(x.Dims))
	return Generate(x.Type, dims, func(index []int) Element {
		locate(index, source)
		return x.At(source)
	})
}

// Iota returns a tensor whose elements are their own index along axis.
func Iota(t Type, dims []int, axis int) *Tensor {
	return Convert(Generate(Int64, dims, func(index []int) Element { return Element{Int: uint64(index[axis])} }), t)
}

// Reshape returns x's elements, in order, with other dimensions.
func Reshape(x *Tensor, dims ...int) *Tensor { return &Tensor{x.Type, slices.Clone(dims), x.Elements} }

// Transpose returns x with axis permutation[i] as its axis i.
func Transpose(x *Tensor, permutation ...int) *Tensor {
	return rearrange(x, dimsOf(x, permutation), func(index, source []int) {
		for a, from := range permutation {
			source[from] = index[a]
		}
	})
}

// Broadcast repeats x to fill dims, with which its last axes line up.
func Broadcast(x *Tensor, dims ...int) *Tensor {
	if slices.Equal(dims, x.Dims) {
		return x
	}
	var axes []int
	for a := len(dims) - len(x.Dims); a < len(dims); a++ {
		axes = append(axes, a)
	}
	return BroadcastInDim(x, dims, axes...)
}

// BroadcastInDim repeats x to fill dims. Axis i of x becomes axis axes[i].
func BroadcastInDim(x *Tensor, dims []int, axes ...int) *Tensor {
	return rearrange(x, dims, func(index, source []int) {
		for a, to := range axes {
			source[a] = min(index[to], x.Dims[a]-1)
		}
	})
}

// Slice takes every step-th element of start:limit along one axis.
func Slice(x *Tensor, axis, start, limit, step int) *Tensor {
	dims := slices.Clone(x.Dims)
	dims[axis] = (limit - start + step - 1) / step
	return rearrange(x, dims, func(index, source []int) {
		copy(source, index)
		source[axis] = start + step*index[axis]
	})
}

// Reverse turns x round along each of the axes.
func Reverse(x *Tensor, axes ...int) *Tensor {
	return rearrange(x, x.Dims, func(index, source []int) {
		copy(source, index)
		for _, a := range axes {
			source[a] = x.Dims[a] - 1 - index[a]
		}
	})
}

// Strided returns the tensor whose element at an index is element number
// offset + Σ strides[a]·index[a] of x.
func Strided(x *Tensor, dims []int, offset int, strides []int) *Tensor {
	return Generate(x.Type, dims, func(index []int) Element {
		position := offset
		for a, i := range index {
			position += strides[a] * i
		}
		return x.Elements[position]
	})
}

// Concat joins tensors along an axis.
func Concat(axis int, parts ...*Tensor) *Tensor {
	dims := slices.Clone(parts[0].Dims)
	for _, part := range parts[1:] {
		dims[axis] += part.Dims[axis]
	}
	source := make([]int, len(dims))
	return Generate(parts[0].Type, dims, func(index []int) Element {
		copy(source, index)
		part := 0
		for ; source[axis] >= parts[part].Dims[axis]; part++ {
			source[axis] -= parts[part].Dims[axis]
		}
		return parts[part].At(source)
	})
}

// Pad puts copies of the scalar fill before and after x along one axis.
func Pad(x, fill *Tensor, axis, before, after int) *Tensor {
	dims, source := slices.Clone(x.Dims), make([]int, len(x.Dims))
	dims[axis] += before + after
	return Generate(x.Type, dims, func(index []int) Element {
		copy(source, index)
		if source[axis] -= before; source[axis] < 0 || source[axis] >= x.Dims[axis] {
			return fill.Elements[0]
		}
		return x.At(source)
	})
}

func dimsOf(x *Tensor, axes []int) []int {
	var dims []int
	for _, a := range axes {
		dims = append(dims, x.Dims[a])
	}
	return dims
}

// remaining returns the axes of x that are not among axes.
func remaining(x *Tensor, axes ...int) []int {
	var rest []int
	for a := range x.Dims {
		if !slices.Contains(axes, a) {
			rest = append(rest, a)
		}
	}
	return rest
}
