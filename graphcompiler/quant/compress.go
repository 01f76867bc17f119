package quant

import (
	"errors"
	"math"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// Group is how many weights share a scale in Int4Columns.
const Group = 32

// ErrNotFinite is the cause of a run's failure if it would have compressed a NaN or an infinity.
var ErrNotFinite = errors.New("it holds a NaN or an infinity, or a number too large for the format")

// nibbles holds a group's first 16 codes in the low halves of its bytes, and the rest in the high ones.
var nibbles = &layouts.BlockFormat{Bytes: Group / 2,
	Codes: layouts.Integers{Count: Group, Zero: 8, Parts: [][]layouts.Field{{{Width: 4, Run: Group / 2}}}}}

// Int8Rows quantises a matrix of floats to Int8. Each group of so many numbers
// in a row, or each row if that is 0, has the scale that takes its largest to ±127.
// A NaN or an infinity spoils only its own group, all of which then stands for NaN.
func Int8Rows(x *graph.Node, group int) Matrix {
	if bad := checkGroups(x, 1, group); bad != nil {
		return Matrix{Codes: bad}
	}
	dims := x.Shape.Dims
	groups := graph.Convert(x, layouts.Float32)
	if group > 0 {
		groups = graph.Reshape(groups, dims[0], dims[1]/group, group)
	}
	scale := byteScale(groups, groups.Shape.Rank()-1)
	return Matrix{Codes: graph.Reshape(toBytes(groups, scale), dims...), Scale: Grid{scale, [2]int{1, group}}}
}

// Int8Columns compresses a matrix of weights to Int8, with a scale for each
// column. The result has a row for each column.
func Int8Columns(w *graph.Node) Matrix {
	if bad := checkGroups(w, 0, 0); bad != nil {
		return Matrix{Codes: bad}
	}
	w = graph.Convert(w, layouts.Float32)
	scale := finite(byteScale(w, 0))
	return Matrix{Codes: graph.Transpose(toBytes(w, scale), 1, 0), Scale: Grid{scale, [2]int{1, 0}}}
}

// Int4Columns compresses a matrix of weights to 4½ bits each: a code from −8 to 7, and a
// BFloat16 scale for each Group down a column. The result has a row for each column.
func Int4Columns(w *graph.Node) Matrix {
	if bad := checkGroups(w, 0, Group); bad != nil {
		return Matrix{Codes: bad}
	}
	count, columns := w.Shape.Dims[0]/Group, w.Shape.Dims[1]
	groups := graph.Reshape(graph.Convert(w, layouts.Float32), count, Group, columns)
	scale := finite(graph.Convert(graph.Convert(bestScale(groups), layouts.BFloat16), layouts.Float32))
	inverse := reciprocal(scale)
	half := func(first int) *graph.Node {
		return nibble(graph.Mul(graph.SliceAxis(groups, 1, first, first+Group/2), inverse))
	}
	bytes := withScalar(graph.OpAdd, graph.Add(half(0), withScalar(graph.OpMul, half(Group/2), 16)), 8+8*16)
	turned := func(x *graph.Node, rows int, t layouts.DType) *graph.Node {
		return graph.Transpose(graph.Reshape(graph.Convert(x, t), rows, columns), 1, 0)
	}
	return Matrix{Codes: turned(bytes, count*Group/2, layouts.Uint8), Format: nibbles,
		Scale: Grid{turned(scale, count, layouts.BFloat16), [2]int{1, Group}}}
}

// BFloat16 rounds a matrix of weights to that type.
func BFloat16(w *graph.Node) *graph.Node {
	if bad := checkGroups(w, 0, 0); bad != nil {
		return bad
	}
	rounded := func(x *graph.Node) *graph.Node { return graph.Convert(x, layouts.BFloat16) }
	return graph.Barrier(rounded(w), finite(graph.Convert(rounded(largest(w, 0)), layouts.Float32)))
}

func checkGroups(x *graph.Node, axis, group int) *graph.Node {
	switch {
	case x.Err() != nil:
		return graph.Failed(x)
	case x.Shape.Rank() != 2 || !x.Shape.DType.Is(layouts.Float):
		return graph.Errorf("quantise", []*graph.Node{x}, "it takes a matrix of floats")
	case group < 0 || group > 0 && x.Shape.Dims[axis]%group != 0:
		return graph.Errorf("quantise", []*graph.Node{x}, "groups of %d do not fit axis %d", group, axis)
	}
	return nil
}

func largest(x *graph.Node, axis int) *graph.Node {
	return graph.ReduceKeep(graph.OpMax, graph.Apply(graph.OpAbs, x), axis)
}

// leastScale has a finite reciprocal, and is a BFloat16.
const leastScale = 0x1p-126

func byteScale(x *graph.Node, axis int) *graph.Node {
	return graph.Apply(graph.OpMax, graph.Mul(largest(x, axis), graph.ScalarLike(x, 1.0/127)), graph.ScalarLike(x, leastScale))
}

func reciprocal(x *graph.Node) *graph.Node { return graph.Div(graph.ScalarLike(x, 1), x) }

// toBytes rounds by adding 1.5 × 2²³, which leaves the integer in the float's lowest bits.
// No step exceeds 127, so nothing need saturate.
func toBytes(x, scale *graph.Node) *graph.Node {
	biased := graph.Add(graph.Mul(x, reciprocal(scale)), graph.ScalarLike(x, 0x1.8p23))
	return graph.Convert(graph.Bitcast(biased, layouts.Int32), layouts.Int8)
}

func nibble(steps *graph.Node) *graph.Node {
	return withScalar(graph.OpMin, withScalar(graph.OpMax, graph.Apply(graph.OpRound, steps), -8), 7)
}

// bestScale returns a scale for each of [count, Group, columns]. It tries a few
// that take the extreme weight to near −8, fits each to its codes by least squares,
// and keeps the one that leaves the least error.
func bestScale(groups *graph.Node) *graph.Node {
	high, low := graph.ReduceKeep(graph.OpMax, groups, 1), graph.ReduceKeep(graph.OpMin, groups, 1)
	high = graph.Apply(graph.OpMax, high, graph.ScalarLike(high, 16*leastScale))
	extreme := graph.Select(graph.Apply(graph.OpLess, high, graph.Apply(graph.OpNeg, low)), low, high)
	inverse := reciprocal(extreme) // keeps the sums from overflowing; weights that were scaled once for all tries would be stored
	best, bestGain := graph.ScalarLike(groups, -1.0/8), graph.ScalarLike(groups, 0)
	var sums [][2]*graph.Node // are built together, so that one loop makes them all
	for _, code := range []float64{-8, -7, -7.4, -7.7, -8.3, -8.6, -9} {
		codes := nibble(graph.Mul(groups, graph.Mul(inverse, graph.ScalarLike(groups, code))))
		sums = append(sums, [2]*graph.Node{graph.ReduceKeep(graph.OpAdd, graph.Mul(graph.Mul(codes, inverse), groups), 1), graph.ReduceKeep(graph.OpAdd, graph.Mul(codes, codes), 1)})
	}
	for _, sum := range sums {
		fit := graph.Div(sum[0], sum[1])
		gain := graph.Mul(fit, sum[0])
		better := graph.Apply(graph.OpLess, bestGain, gain)
		best, bestGain = graph.Select(better, fit, best), graph.Select(better, gain, bestGain)
	}
	return graph.Mul(best, extreme)
}

// finite returns x, of Float32, or fails the run with ErrNotFinite. Nothing fuses
// across it, so scales come out the same whatever is then made of their codes.
func finite(x *graph.Node) *graph.Node {
	return x.Graph().Invoke(graph.Routine{Name: "quantise", Results: []layouts.Shape{x.Shape}, Tasks: 1, Cycles: x.Shape.Size(),
		Run: func(results, args [][]byte, _ int) error {
			for _, x := range layouts.Elements[float32](args[0]) {
				if !(math.Abs(float64(x)) <= math.MaxFloat32) {
					return ErrNotFinite
				}
			}
			copy(results[0], args[0])
			return nil
		}}, x)[0]
}
