package reference

import "slices"

// Windows is a series of windows into a tensor, as Strided would give them. The
// first axis numbers them.
type Windows struct {
	Dims    []int
	Offset  int
	Strides []int
}

// position locates an element of a window. index[0] is ignored.
func (w Windows) position(number int, index []int) int {
	position := w.Offset + number*w.Strides[0]
	for a := 1; a < len(index); a++ {
		position += w.Strides[a] * index[a]
	}
	return position
}

// Gather returns the windows of x that a vector names, or the nearest ones that there are.
func Gather(x, numbers *Tensor, w Windows) *Tensor {
	return Generate(x.Type, slices.Concat(numbers.Dims, w.Dims[1:]), func(index []int) Element {
		number := numbers.Elements[index[0]]
		if number.Unknown {
			return unknown
		}
		return x.Elements[w.position(min(max(int(number.Int), 0), w.Dims[0]-1), index)]
	})
}

// Scatter combines each slice of updates, in order, into the window of x that a
// vector names, if there is one. The op "copy" overwrites.
func Scatter(op string, x, numbers, updates *Tensor, w Windows) *Tensor {
	result, combine := &Tensor{x.Type, x.Dims, slices.Clone(x.Elements)}, scalarOp(op, x.Type)
	for index := range indices(updates.Dims) {
		number, update := numbers.Elements[index[0]], updates.At(index)
		if number.Unknown {
			return Generate(x.Type, x.Dims, func([]int) Element { return unknown })
		}
		if number.Int >= uint64(w.Dims[0]) {
			continue
		}
		target := &result.Elements[w.position(int(number.Int), index)]
		if op != "copy" {
			update = combine(*target, update)
		}
		*target = update
	}
	return result
}
