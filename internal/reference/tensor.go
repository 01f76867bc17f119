// Package reference is plain, slow tensor maths, against which compiled graphs
// are checked. It shares no code with the rest of kiln. Tensors go in, and out
// comes a tensor that says which results are right.
//
// Integers are exact. A float is an interval, worked out in float64, that holds
// every right answer, so a tolerance follows from the computation itself:
//
//   - an IEEE operation rounds once, to nearest, and keeps a point a point;
//   - a product may stay unrounded on its way into an addition;
//   - a maths function may be off by MathsULPs, unless its value is zero or infinite;
//   - sums and products of many terms may be taken in any order;
//   - arithmetic on 16-bit floats is that of float32, and its result may or may not
//     be rounded before the next op, unless that op's result jumps;
//   - a complex quotient or maths function may be off by ComplexULPs of its
//     modulus, and is not specified if an operand or the result is not finite.
//
// Operands are trusted: a wrong shape or an unknown op panics.
package reference

import (
	"fmt"
	"iter"
	"math"
	"slices"
)

// Tensor holds elements in row-major order.
type Tensor struct {
	Type     Type
	Dims     []int
	Elements []Element
}

// Generate returns the tensor whose elements f gives. f must not keep its argument.
func Generate(t Type, dims []int, f func(index []int) Element) *Tensor {
	x := &Tensor{t, slices.Clone(dims), make([]Element, 0, count(dims))}
	for index := range indices(dims) {
		x.Elements = append(x.Elements, f(index))
	}
	return x
}

// At returns one element.
func (x *Tensor) At(index []int) Element {
	position := 0
	for a, d := range x.Dims {
		position = position*d + index[a]
	}
	return x.Elements[position]
}

// Stored returns x as it may lie in memory, where no precision is kept beyond its type's.
func Stored(x *Tensor) *Tensor {
	return Generate(x.Type, x.Dims, func(i []int) Element { return x.Type.stored(x.At(i)) })
}

// EitherZero returns x, but with no word on the signs of its zeros.
func EitherZero(x *Tensor) *Tensor {
	return Generate(x.Type, x.Dims, func(i []int) Element {
		e := x.At(i)
		if e.Lo == 0 {
			e.Lo = math.Copysign(0, -1)
		}
		if e.Hi == 0 {
			e.Hi = 0
		}
		return e
	})
}

// Bytes returns x as it lies in memory, with each interval's lower end.
func (x *Tensor) Bytes() []byte {
	data := make([]byte, 0, len(x.Elements)*x.Type.size)
	for _, e := range x.Elements {
		data = x.Type.encode(data, e)
	}
	return data
}

// Check returns an error unless the tensor in data is a right answer for x.
func (x *Tensor) Check(data []byte) error {
	if len(data) != len(x.Elements)*x.Type.size {
		return fmt.Errorf("%d bytes do not hold %v%v", len(data), x.Type, x.Dims)
	}
	wrong, position, first := 0, 0, ""
	for index := range indices(x.Dims) {
		got, want := x.Type.decode(data[position*x.Type.size:]), x.Type.stored(x.Elements[position])
		position++
		if want.admits(got) {
			continue
		}
		if wrong++; wrong == 1 {
			first = fmt.Sprintf("%v is %s, want %s", index, x.Type.format(got), x.Type.format(want))
		}
	}
	if wrong > 0 {
		return fmt.Errorf("%d of %d elements of %v%v are wrong; %s", wrong, position, x.Type, x.Dims, first)
	}
	return nil
}

func count(dims []int) int {
	n := 1
	for _, d := range dims {
		n *= d
	}
	return n
}

// indices yields every multi-index in row-major order, in one reused slice.
func indices(dims []int) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		index := make([]int, len(dims))
		for range count(dims) {
			if !yield(index) {
				return
			}
			for a := len(dims) - 1; a >= 0; a-- {
				if index[a]++; index[a] < dims[a] {
					break
				}
				index[a] = 0
			}
		}
	}
}
