package nn

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// Unpack returns a tensor of Int8 or Uint8 from Uint8s that hold its elements in
// fields of 1, 2 or 4 bits. The fields run on from row to row, and a byte's first
// is in its lowest bits. Those of an Int8 are in two's complement.
func Unpack(packed *graph.Node, width int, shape layouts.Shape) *graph.Node {
	if bad := graph.Failed(packed); bad != nil {
		return bad
	}
	if packed.Shape.DType != layouts.Uint8 || shape.Check() != nil || !packs(shape.DType, width) || packed.Shape.Size() != ints.CeilDiv(shape.Size()*width, 8) {
		return graph.Errorf("unpack", []*graph.Node{packed}, "these are not the bytes of %v in fields of %d bits", shape, width)
	}
	// Each field moves to the top of a word, and comes down with its sign.
	words := graph.Convert(graph.Reshape(packed, packed.Shape.Size(), 1), shape.DType.Wide())
	rises := plus(times(words.Graph().Iota(layouts.NewShape(layouts.Int32, 8/width), 0), float64(-width)), float64(32-width))
	fields := shiftRight(graph.Apply(graph.OpShiftLeft, words, graph.Convert(rises, words.Shape.DType)), 32-width)
	return leading(graph.Convert(fields, shape.DType), shape.Dims)
}

// Pack is the inverse of Unpack. It returns a vector, whose spare bits are clear.
func Pack(x *graph.Node, width int) *graph.Node {
	if bad := checkPacks("pack", x, width); bad != nil {
		return bad
	}
	size, perByte := x.Shape.Size(), 8/width
	bytes := ints.CeilDiv(size, perByte)
	fields := wrap(graph.Reshape(graph.Bitcast(x, layouts.Uint8), size), width)
	fields = graph.Pad(fields, graph.ScalarLike(fields, 0), 0, 0, bytes*perByte-size)
	return joinFields(graph.Reshape(fields, bytes, perByte), width, layouts.Uint8)
}

// wrap keeps the lowest bits of Int8s or Uint8s.
func wrap(x *graph.Node, width int) *graph.Node {
	if holds(x, layouts.Unsigned) {
		return graph.Apply(graph.OpAnd, x, graph.ScalarLike(x, float64(int(1)<<width-1)))
	}
	return shiftRight(shiftLeft(x, 8-width), 8-width)
}

// Narrow is graph.Convert to Int8 or Uint8 for values that must fit fields:
// integers wrap and floats saturate.
func Narrow(x *graph.Node, t layouts.DType, width int) *graph.Node {
	y := graph.Convert(x, t)
	if bad := checkPacks("narrow", y, width); bad != nil {
		return bad
	}
	if holds(x, layouts.Integer) {
		return wrap(y, width)
	}
	least, count := 0, 1<<width
	if t.Is(layouts.Signed) {
		least = -count / 2
	}
	return Clamp(y, graph.ScalarLike(y, float64(least)), graph.ScalarLike(y, float64(least+count-1)))
}

func packs(t layouts.DType, width int) bool {
	return (t == layouts.Int8 || t == layouts.Uint8) && (width == 1 || width == 2 || width == 4)
}

func checkPacks(op string, x *graph.Node, width int) *graph.Node {
	if bad := graph.Failed(x); bad != nil {
		return bad
	}
	if !packs(x.Shape.DType, width) {
		return graph.Errorf(op, []*graph.Node{x}, "only i8 and u8 fit fields, and those have 1, 2 or 4 bits, not %d", width)
	}
	return nil
}

// Bitcast returns x's bits as any type, in little-endian order. A smaller type
// adds a last axis, and a larger one takes it away. A bool counts as a byte.
func Bitcast(x *graph.Node, t layouts.DType) *graph.Node {
	if bad := graph.Failed(x); bad != nil {
		return bad
	}
	if !t.Valid() {
		return graph.Errorf("bitcast", []*graph.Node{x}, "%v is not an element type", t)
	}
	from, dims := x.Shape.DType, x.Shape.Dims
	switch last := len(dims) - 1; {
	case from == t:
		return x
	case from.Size() > t.Size():
		dims = append(slices.Clone(dims), from.Size()/t.Size())
	case from.Size() == t.Size() && from.Is(layouts.Number) && t.Is(layouts.Number):
		return graph.Bitcast(x, t)
	case from.Size() == t.Size():
	case last >= 0 && dims[last] == t.Size()/from.Size():
		dims = dims[:last]
	default:
		return graph.Errorf("bitcast", []*graph.Node{x}, "%v needs a last axis of %d", t, t.Size()/from.Size())
	}
	words := resize(toWords(graph.Reshape(x, x.Shape.Size())), layouts.Sized(layouts.Unsigned, t.Real().Size()))
	return graph.Reshape(fromWords(words, t), dims...)
}

// toWords returns a vector's memory as unsigned integers.
func toWords(x *graph.Node) *graph.Node {
	switch size := x.Shape.Size(); {
	case x.Shape.DType == layouts.Bool:
		return graph.Convert(x, layouts.Uint8)
	case x.Shape.DType.Is(layouts.Complex):
		column := graph.Reshape(x, size, 1)
		x = graph.Reshape(graph.Concat(1, Real(column), Imag(column)), 2*size)
	}
	return bitsAs(layouts.Unsigned, x)
}

// fromWords is the inverse of toWords.
func fromWords(words *graph.Node, t layouts.DType) *graph.Node {
	switch {
	case words.Err() != nil, t == layouts.Bool:
		return graph.Convert(words, t)
	case t.Is(layouts.Complex):
		parts := graph.Reshape(graph.Bitcast(words, t.Real()), words.Shape.Size()/2, 2)
		return graph.Apply(graph.OpComplex, graph.SliceAxis(parts, 1, 0, 1), graph.SliceAxis(parts, 1, 1, 2))
	}
	return graph.Bitcast(words, t)
}

// resize returns a vector of unsigned integers as those of another size.
func resize(words *graph.Node, t layouts.DType) *graph.Node {
	switch from, size := words.Shape.DType.Size(), words.Shape.Size(); {
	case words.Err() != nil, from == t.Size():
		return words
	case from > t.Size():
		return graph.Reshape(graph.Convert(splitFields(words, 8*t.Size()), t), size*from/t.Size())
	default:
		return joinFields(graph.Reshape(words, size*from/t.Size(), t.Size()/from), 8*from, t)
	}
}

// splitFields returns a row for each of a vector's words, whose lowest bits hold each field in turn.
func splitFields(words *graph.Node, width int) *graph.Node {
	t := words.Shape.DType
	places := times(words.Graph().Iota(layouts.NewShape(t, 8*t.Size()/width), 0), float64(width))
	return graph.Apply(graph.OpShiftRight, graph.Reshape(words, words.Shape.Size(), 1), places)
}

// joinFields makes a word of each row of unsigned fields.
func joinFields(rows *graph.Node, width int, t layouts.DType) *graph.Node {
	field := func(i int) *graph.Node { return graph.Convert(graph.SliceAxis(rows, 1, i, i+1), t) }
	words := field(0)
	for i := 1; i < 8*t.Size()/width; i++ {
		words = graph.Apply(graph.OpOr, words, shiftLeft(field(i), i*width))
	}
	return graph.Reshape(words, words.Shape.Size())
}

// leading returns as many of x's first elements as fill dims.
func leading(x *graph.Node, dims []int) *graph.Node {
	return graph.View(x, dims, layouts.RowMajor(dims))
}
