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

// Scatter combines each slice of updates into the window of x that a vector names,
// if there is one. With the op "copy", the last one overwrites the others.
func Scatter(op string, x, numbers, updates *Tensor, w Windows) *Tensor {
	if slices.Contains(numbers.Elements, unknown) {
		return Generate(x.Type, x.Dims, func([]int) Element { return unknown })
	}
	arriving := map[int][]Element{}
	for index := range indices(updates.Dims) {
		if number := numbers.Elements[index[0]].Int; number < uint64(w.Dims[0]) {
			at := w.position(int(number), index)
			arriving[at] = append(arriving[at], updates.At(index))
		}
	}
	result, start := &Tensor{x.Type, x.Dims, slices.Clone(x.Elements)}, totals(op, x.Type.wide())
	for at, terms := range arriving {
		total := start()
		total.take(x.Elements[at])
		for _, term := range terms {
			total.take(term)
		}
		result.Elements[at] = x.Type.narrowed(total.result())
	}
	return result
}
