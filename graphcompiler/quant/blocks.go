package quant

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// decode returns the numbers that a matrix of blocks holds, as Float32.
func decode(bytes *graph.Node, f *layouts.BlockFormat) *graph.Node {
	rows, perRow := bytes.Shape.Dims[0], bytes.Shape.Dims[1]/f.Bytes
	b := blocks{bytes, rows * perRow, f.Bytes}
	numbers := b.integers(f.Codes)
	if f.Levels != nil {
		numbers = lookUp(f.Levels, numbers)
	}
	numbers = b.factor(f.Scale, f.Codes.Count).apply(graph.OpMul, graph.Convert(numbers, layouts.Float32))
	return graph.Reshape(b.factor(f.Offset, f.Codes.Count).apply(graph.OpAdd, numbers), rows, perRow*f.Codes.Count)
}

// blocks reads the same thing from each of a series of blocks, into a matrix with a row for each.
type blocks struct {
	bytes       *graph.Node
	count, size int
}

// factor returns a factor of blocks that hold so many numbers.
func (b blocks) factor(f layouts.Factor, numbers int) Grid {
	if !f.DType.Valid() {
		return Grid{}
	}
	var bytes []layouts.Field
	for i := range f.DType.Size() {
		bytes = append(bytes, layouts.Field{At: f.At + i, Width: 8, Run: 1})
	}
	bits := graph.Convert(b.join(bytes, 1), layouts.Sized(layouts.Unsigned, f.DType.Size()))
	values := graph.Convert(graph.Bitcast(bits, f.DType), layouts.Float32)
	if f.Negated {
		values = graph.Apply(graph.OpNeg, values)
	}
	if f.Runs.Count == 0 {
		return Grid{values, [2]int{1, 0}}
	}
	return Grid{graph.Mul(values, graph.Convert(b.integers(f.Runs), layouts.Float32)), [2]int{1, numbers / f.Runs.Count}}
}

func (b blocks) integers(list layouts.Integers) *graph.Node {
	// Unlike a concatenation, a selection can be a part of the product that reads it.
	var all *graph.Node
	parts, length := len(list.Parts), list.Count/len(list.Parts)
	for i, fields := range list.Parts {
		part := graph.Reshape(b.join(fields, length), b.count, 1, length)
		if all != nil {
			chosen := make([]bool, parts)
			chosen[i] = true
			part = graph.Select(graph.Const(b.bytes.Graph(), chosen, parts, 1), part, all)
		}
		all = part
	}
	if all = graph.Reshape(all, b.count, list.Count); list.Zero == 0 {
		return all
	}
	return withScalar(graph.OpSub, all, list.Zero)
}

// join returns so many Int32s, made of fields.
func (b blocks) join(fields []layouts.Field, count int) *graph.Node {
	low := b.field(fields[0], count)
	if len(fields) == 1 {
		return low
	}
	return graph.Apply(graph.OpOr, low, withScalar(graph.OpShiftLeft, b.join(fields[1:], count), fields[0].Width))
}

func (b blocks) field(f layouts.Field, count int) *graph.Node {
	runs, perByte := f.Extent(count)
	bytes := graph.View(b.bytes, []int{b.count, runs, perByte, f.Run}, layouts.Strided{Offset: f.At, Strides: []int{b.size, f.Run, 0, 1}})
	if f.Signed {
		bytes = graph.Bitcast(bytes, layouts.Int8)
	}
	values := graph.Convert(bytes, layouts.Int32)
	if f.Width < 8 {
		shifts := make([]int32, perByte)
		for i := range shifts {
			shifts[i] = int32(f.Bit + i*f.Width)
		}
		values = graph.Apply(graph.OpShiftRight, values, graph.Const(b.bytes.Graph(), shifts, perByte, 1))
		values = withScalar(graph.OpAnd, values, 1<<f.Width-1)
	}
	return graph.Reshape(values, b.count, count)
}
