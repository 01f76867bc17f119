package quant

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// Matrix is a matrix of numbers, each of which is (code − Zero) × Scale.
type Matrix struct {
	// Codes is a matrix of Int8 or Uint8. With a Format, each row is a series of
	// blocks of bytes instead, which stand for the codes.
	Codes  *graph.Node
	Format *layouts.BlockFormat
	// Levels, if there are any, are what the codes stand for. Their count is a
	// power of two, and a code's higher bits are ignored.
	Levels      []float32
	Scale, Zero Grid
}

// Grid gives a value to each block of a matrix. The zero Grid is absent.
type Grid struct {
	Values *graph.Node // in row-major order, whatever its shape
	// Block has a block's rows and columns, of which 0 stands for all. The last
	// block along an axis may be short.
	Block [2]int
}

// Values returns the numbers, as Float32.
func (m Matrix) Values() *graph.Node {
	if bad := m.check(); bad != nil {
		return bad
	}
	return m.Scale.apply(graph.OpMul, m.unscaled(layouts.Float32))
}

// unscaled returns code − Zero, as type t.
func (m Matrix) unscaled(t layouts.DType) *graph.Node {
	codes := m.Codes
	switch {
	case m.Format != nil:
		codes = decode(codes, m.Format)
	case m.Levels != nil:
		codes = lookUp(m.Levels, codes)
	}
	return m.Zero.apply(graph.OpSub, graph.Convert(codes, t))
}

// dims returns the rows and columns of the numbers.
func (m Matrix) dims() []int {
	d := m.Codes.Shape.Dims
	if m.Format == nil {
		return d
	}
	return []int{d[0], d[1] / m.Format.Bytes * m.Format.Codes.Count}
}

func (m Matrix) check() *graph.Node {
	if bad := graph.Failed(m.Codes); bad != nil {
		return bad
	}
	args, shape := []*graph.Node{m.Codes}, m.Codes.Shape
	switch {
	case shape.Rank() != 2 || shape.DType != layouts.Int8 && shape.DType != layouts.Uint8:
		return graph.Errorf("dequantise", args, "the codes must be a matrix of i8 or u8")
	case m.Levels != nil && !powerOfTwo(len(m.Levels)):
		return graph.Errorf("dequantise", args, "the count of levels, %d, is not a power of two", len(m.Levels))
	case m.Format == nil:
	case m.Format.Check() != nil:
		return graph.Errorf("dequantise", args, "%w", m.Format.Check())
	case shape.DType != layouts.Uint8 || shape.Dims[1]%m.Format.Bytes != 0:
		return graph.Errorf("dequantise", args, "each row must be whole blocks of %d u8", m.Format.Bytes)
	}
	return checkGrids("dequantise", m.dims(), m.Scale, m.Zero)
}

func powerOfTwo(n int) bool { return n > 0 && n&(n-1) == 0 }

// lookUp returns the level that each code stands for.
func lookUp(levels []float32, codes *graph.Node) *graph.Node {
	codes = graph.Convert(codes, layouts.Int32)
	if bad := graph.Failed(codes); bad != nil {
		return bad
	}
	numbers := graph.Reshape(withScalar(graph.OpAnd, codes, len(levels)-1), codes.Shape.Size())
	return graph.Reshape(graph.TakeRows(graph.Const(codes.Graph(), levels, len(levels)), numbers), codes.Shape.Dims...)
}

func withScalar(op graph.Op, x *graph.Node, c int) *graph.Node {
	return graph.Apply(op, x, graph.ScalarLike(x, float64(c)))
}

// Quantize returns round(x ÷ scale) + zero for a matrix of floats, as the nearest integers of type t.
func Quantize(x *graph.Node, scale, zero Grid, t layouts.DType) *graph.Node {
	if bad := graph.Failed(x); bad != nil {
		return bad
	}
	if x.Shape.Rank() != 2 || !x.Shape.DType.Is(layouts.Float) || !t.Is(layouts.Integer) {
		return graph.Errorf("quantise", []*graph.Node{x}, "it makes integers, not %v, from a matrix of floats", t)
	}
	if bad := checkGrids("quantise", x.Shape.Dims, scale, zero); bad != nil {
		return bad
	}
	steps := graph.Apply(graph.OpRound, scale.apply(graph.OpDiv, graph.Convert(x, x.Shape.DType.Wide())))
	return graph.Convert(graph.Apply(graph.OpRound, zero.apply(graph.OpAdd, steps)), t)
}

func checkGrids(op string, dims []int, grids ...Grid) *graph.Node {
	for _, g := range grids {
		if g.Values == nil {
			continue
		}
		if bad := graph.Failed(g.Values); bad != nil {
			return bad
		}
		if counts, _ := g.cut(dims); slices.Min(g.Block[:]) < 0 || !g.Values.Shape.DType.Is(layouts.Number) || g.Values.Shape.Size() != counts[0]*counts[1] {
			return graph.Errorf(op, []*graph.Node{g.Values}, "these are not a number for each block of %v in a matrix of %v", g.Block, dims)
		}
	}
	return nil
}

// cut returns how many blocks lie along each axis of a matrix, and their size.
func (g Grid) cut(dims []int) (counts, sizes [2]int) {
	for a, block := range g.Block {
		if counts[a], sizes[a] = 1, dims[a]; block > 0 {
			counts[a], sizes[a] = ints.CeilDiv(dims[a], block), min(block, dims[a])
		}
	}
	return counts, sizes
}

// varies reports whether a matrix has several blocks along an axis.
func (g Grid) varies(dims []int, axis int) bool {
	counts, _ := g.cut(dims)
	return g.Values != nil && counts[axis] != 1
}

// apply combines each element of a matrix with its block's value, if there is one.
// An integer matrix takes the nearest integer.
func (g Grid) apply(op graph.Op, x *graph.Node) *graph.Node {
	if g.Values == nil || x.Err() != nil {
		return x
	}
	values := g.Values
	if values.Shape.DType.Is(layouts.Float) && x.Shape.DType.Is(layouts.Integer) {
		values = graph.Apply(graph.OpRound, values)
	}
	counts, sizes := g.cut(x.Shape.Dims)
	values = graph.Reshape(graph.Convert(values, x.Shape.DType), counts[0], 1, counts[1], 1)
	whole := graph.Reshape(graph.Broadcast(values, counts[0], sizes[0], counts[1], sizes[1]), counts[0]*sizes[0], counts[1]*sizes[1])
	return graph.Apply(op, x, graph.Slice(whole, []int{0, 0}, x.Shape.Dims, nil))
}
