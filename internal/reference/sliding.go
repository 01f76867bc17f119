package reference

import "slices"

// Slide says how a window moves along one axis, whose elements are first spread
// out and then padded. Strides and dilations are at least 1.
type Slide struct{ Size, Stride, Before, After, Dilation, InputDilation int }

// places returns how many places the windows have along each of dims, and their sizes.
func places(dims []int, slides []Slide) (counts, sizes []int) {
	for a, s := range slides {
		room := s.Before + (dims[a]-1)*s.InputDilation + s.After - (s.Size-1)*s.Dilation
		counts, sizes = append(counts, max(room+s.Stride, 0)/s.Stride), append(sizes, s.Size)
	}
	return counts, sizes
}

// locate finds the element under one tap of the window at a place, unless that is padding or a gap.
func locate(source, dims, place, tap []int, slides []Slide) bool {
	for a, s := range slides {
		at := place[a]*s.Stride + tap[a]*s.Dilation - s.Before
		if source[a] = at / s.InputDilation; at < 0 || at%s.InputDilation != 0 || source[a] >= dims[a] {
			return false
		}
	}
	return true
}

// Pool reduces each place of a window that slides along all of x's axes.
func Pool(op string, x *Tensor, slides []Slide) *Tensor {
	counts, sizes := places(x.Dims, slides)
	start, source := totals(op, x.Type.wide()), make([]int, len(x.Dims))
	return Generate(x.Type, counts, func(place []int) Element {
		total := start()
		for tap := range indices(sizes) {
			if locate(source, x.Dims, place, tap, slides) {
				total.take(x.At(source))
			}
		}
		return x.Type.narrowed(total.result())
	})
}

// Convolve slides a kernel of [outputs, inputs, taps…] over x, of [batch, channels,
// places…]. Each run of outputs reads its own run of the channels.
func Convolve(x, kernel *Tensor, slides []Slide) *Tensor {
	counts, _ := places(x.Dims[2:], slides)
	outputs, inputs, depth := kernel.Dims[0], kernel.Dims[1], count(kernel.Dims[1:])
	source, patch := make([]int, len(x.Dims)), make([]Element, 0, depth)
	return Generate(x.Type, slices.Concat([]int{x.Dims[0], outputs}, counts), func(index []int) Element {
		patch = patch[:0]
		for tap := range indices(kernel.Dims[1:]) {
			source[0], source[1] = index[0], index[1]*(x.Dims[1]/inputs)/outputs*inputs+tap[0]
			var e Element
			if locate(source[2:], x.Dims[2:], index[2:], tap[1:], slides) {
				e = x.At(source)
			}
			patch = append(patch, e)
		}
		return x.Type.inner(patch, kernel.Elements[index[1]*depth:][:depth])
	})
}
