package reference

import (
	"cmp"
	"math"
	"math/cmplx"
	"slices"
)

// SortBy returns x reordered along an axis so that key, whose elements are exact,
// is in order. Equal keys keep their places, −0 equals +0, and NaNs come last.
func SortBy(key, x *Tensor, axis int, descending bool) *Tensor {
	compare := func(a, b Element) int {
		if a.isNaN() || b.isNaN() {
			return cmp.Compare(truth(a.isNaN()).Int, truth(b.isNaN()).Int)
		}
		if descending {
			a, b = b, a
		}
		return cmp.Or(cmp.Compare(a.Lo, b.Lo), cmp.Compare(truth(key.Type.less(b.Int, a.Int)).Int, truth(key.Type.less(a.Int, b.Int)).Int))
	}
	result := &Tensor{x.Type, x.Dims, make([]Element, len(x.Elements))}
	length, step := x.Dims[axis], count(x.Dims[axis+1:])
	for line := range indices([]int{count(x.Dims[:axis]), step}) {
		var positions []int
		for i := range length {
			positions = append(positions, (line[0]*length+i)*step+line[1])
		}
		sorted := slices.SortedStableFunc(slices.Values(positions), func(i, j int) int { return compare(key.Elements[i], key.Elements[j]) })
		for i, from := range sorted {
			result.Elements[positions[i]] = x.Elements[from]
		}
	}
	return result
}

// Fourier returns Σ x[j] e^(−2πijk/n) along each of some last axes of a complex
// tensor, or what undoes that. The sums are in float64, and may be rounded after each axis.
func Fourier(x *Tensor, axes int, inverse bool) *Tensor {
	t, first := x.Type, len(x.Dims)-axes
	slack := 0x1p-50 // of a root of unity
	if roundoff, _, _ := t.part().limits(); axes > 1 {
		slack += roundoff
	}
	x = Convert(x, Complex128)
	for range axes { // each moves the axis to the end
		n := x.Dims[first]
		turn, scale := -2*math.Pi/float64(n), 1.0
		if inverse {
			turn, scale = -turn, 1/float64(n)
		}
		x = Dot(x, []int{first}, nil, Generate(Complex128, []int{n, n}, func(i []int) Element {
			return Float64.disc(cmplx.Rect(scale, turn*float64((i[0]*i[1]+n/2)%n-n/2)), scale*slack)
		}), []int{0}, nil)
	}
	return Convert(x, t)
}
