package rewrite

import (
	"math"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// maxPoints bounds a patch's side. With more, rounding errors grow tenfold.
const maxPoints = 6

// finitePoints lists, by the side of a patch, where its polynomials are evaluated,
// besides at infinity. Pairs near x and 1/x keep the errors small, and binary fractions
// keep the matrices for the image and the output exact.
var finitePoints = [maxPoints + 1][]float64{3: {1, -1}, 4: {0, 1, -1}, 5: {0, 1, -1, 0.5}, 6: {0, 0.625, -0.625, 1.5, -1.5}}

type matrix [][]float64

// transforms are Bᵀ, G and Aᵀ along one axis.
type transforms struct{ image, kernel, output matrix }

// toomCook returns the transforms for so many outputs of a kernel with so many taps.
// In each row of the output's, the magnitudes add up to less than 1.
func toomCook(outputs, taps int) transforms {
	points := finitePoints[outputs+taps-1]
	t := transforms{output: make(matrix, outputs)}
	scale := 0.0
	for _, x := range points {
		scale += math.Pow(max(math.Abs(x), 1), float64(outputs-1))
	}
	scale = math.Exp2(math.Ceil(math.Log2(scale + 2)))
	add := func(image, kernel, output []float64, divisor float64) {
		for i := range kernel {
			kernel[i] *= scale / divisor
		}
		t.image, t.kernel = append(t.image, image), append(t.kernel, kernel)
		for i, x := range output {
			t.output[i] = append(t.output[i], x/scale)
		}
	}
	for i, x := range points {
		others, divisor := slices.Delete(slices.Clone(points), i, i+1), 1.0
		for _, other := range others {
			divisor *= x - other
		}
		add(append(withRoots(others), 0), powers(x, taps), powers(x, outputs), divisor)
	}
	highest := func(count int) []float64 { return append(make([]float64, count-1), 1) }
	add(withRoots(points), highest(taps), highest(outputs), 1)
	return t
}

func powers(x float64, count int) []float64 {
	row := make([]float64, count)
	for i := range row {
		row[i] = math.Pow(x, float64(i))
	}
	return row
}

// withRoots returns the coefficients of Π (x − root), the constant first.
func withRoots(roots []float64) []float64 {
	coefficients := []float64{1}
	for _, root := range roots {
		next := append([]float64{0}, coefficients...)
		for i, c := range coefficients {
			next[i] -= root * c
		}
		coefficients = next
	}
	return coefficients
}

func (m matrix) transposed() matrix {
	columns := make(matrix, len(m[0]))
	for _, row := range m {
		for i, x := range row {
			columns[i] = append(columns[i], x)
		}
	}
	return columns
}

// kronecker returns the matrix that applies a along one axis and b along the next.
func kronecker(a, b matrix) (both matrix) {
	for _, first := range a {
		for _, second := range b {
			var row []float64
			for _, x := range first {
				for _, y := range second {
					row = append(row, x*y)
				}
			}
			both = append(both, row)
		}
	}
	return both
}

// times multiplies each matrix in x's last two axes by m, from the left.
func (m matrix) times(x *graph.Node) *graph.Node {
	if x.Err() != nil {
		return x
	}
	depth, columns := len(m[0]), x.Shape.Dims[x.Shape.Rank()-1]
	batch := x.Shape.Size() / depth / columns
	var flat []float32
	for _, element := range slices.Concat(m...) {
		flat = append(flat, float32(element))
	}
	left := graph.Const(x.Graph(), flat, len(m), depth)
	if x.Shape.DType == layouts.Float64 {
		left = graph.Const(x.Graph(), slices.Concat(m...), len(m), depth)
	}
	left = graph.Broadcast(left, batch, len(m), depth)
	return batchDot(left, graph.Reshape(x, batch, depth, columns))
}
