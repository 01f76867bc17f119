package quant

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// Dot sums products over the last axis of x, a matrix of floats, and an axis of w. It returns Float32.
func Dot(x *graph.Node, w Matrix, axis int) *graph.Node {
	if bad := w.checkDepth(axis); bad != nil {
		return bad
	}
	x = graph.Convert(x, layouts.Float32)
	if whole, depth := w.wholeBlocks(axis), w.dims()[axis]; whole < depth && x.Shape.Rank() == 2 && x.Shape.Dims[1] == depth {
		part := func(first, end int) *graph.Node {
			return Dot(graph.SliceAxis(x, 1, first, end), w.slice(axis, first, end), axis)
		}
		return graph.Add(part(0, whole), part(whole, depth))
	}
	if w.Scale.varies(w.dims(), axis) {
		return contract(x, w.Values(), axis)
	}
	return w.Scale.along(1-axis, 1).apply(graph.OpMul, contract(x, w.unscaled(layouts.Float32), axis))
}

// DotQuantized is Dot of two quantised matrices, plus a bias for each column,
// which may be nil. If both hold plain integer codes, their zero points are rounded,
// and if no scale varies along the summed axis either, the sum is exact in Int32.
// Only then may the bias be Int32, which joins that sum before it is scaled.
func DotQuantized(x, w Matrix, axis int, bias *graph.Node) *graph.Node {
	for _, bad := range []*graph.Node{x.check(), w.checkDepth(axis)} {
		if bad != nil {
			return bad
		}
	}
	integers := x.Format == nil && w.Format == nil && x.Levels == nil && w.Levels == nil
	var sum *graph.Node
	switch {
	case !integers:
		sum = Dot(x.Values(), w, axis)
	case x.Scale.varies(x.dims(), 1) || w.Scale.varies(w.dims(), axis):
		values := func(m Matrix) *graph.Node {
			return m.Scale.apply(graph.OpMul, graph.Convert(m.unscaled(layouts.Int32), layouts.Float32))
		}
		sum = contract(values(x), values(w), axis)
	default:
		sum = contract(x.unscaled(layouts.Int32), w.unscaled(layouts.Int32), axis)
		if bias != nil && bias.Shape.DType == layouts.Int32 {
			sum, bias = graph.Add(sum, bias), nil
		}
		sum = w.Scale.along(1-axis, 1).apply(graph.OpMul, x.Scale.along(0, 0).apply(graph.OpMul, graph.Convert(sum, layouts.Float32)))
	}
	switch {
	case bias == nil:
		return sum
	case bias.Shape.DType.Is(layouts.Integer):
		return graph.Errorf("quantised dot", []*graph.Node{x.Codes, w.Codes, bias}, "an integer bias must be i32, and needs a sum that is exact")
	}
	return graph.Add(sum, graph.Convert(bias, layouts.Float32))
}

// wholeBlocks returns where a short last block of scales starts along an axis, or else the axis's
// size. With that block, no index map would lead from a weight to its scale.
func (m Matrix) wholeBlocks(axis int) int {
	dims, block := m.dims(), m.Scale.Block[axis]
	if m.Format != nil || !m.Scale.varies(dims, axis) || block <= 0 || m.Zero.varies(dims, axis) && m.Zero.Block[axis] != block {
		return dims[axis]
	}
	return dims[axis] - dims[axis]%block
}

// slice returns a part of a matrix with no Format, which starts with a block.
func (m Matrix) slice(axis, first, end int) Matrix {
	dims := m.dims()
	for _, g := range []*Grid{&m.Scale, &m.Zero} {
		if counts, sizes := g.cut(dims); g.varies(dims, axis) {
			g.Values = graph.SliceAxis(graph.Reshape(g.Values, counts[:]...), axis, first/sizes[axis], ints.CeilDiv(end, sizes[axis]))
		}
	}
	m.Codes = graph.SliceAxis(m.Codes, axis, first, end)
	return m
}

func (m Matrix) checkDepth(axis int) *graph.Node {
	if bad := m.check(); bad != nil || axis == 0 || axis == 1 {
		return bad
	}
	return graph.Errorf("quantised dot", []*graph.Node{m.Codes}, "there is no axis %d", axis)
}

func contract(x, y *graph.Node, axis int) *graph.Node {
	return graph.Dot(x, []int{1}, nil, y, []int{axis}, nil)
}

// along turns a grid that varies along one axis only, so that it varies along another.
func (g Grid) along(from, to int) Grid {
	turned := Grid{Values: g.Values}
	turned.Block[to] = g.Block[from]
	return turned
}
