package nn

import (
	"math"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// Philox returns a tensor of random Uint32 or Uint64 bits from the Philox-4x32-10
// generator, and the state to use next. A state is three Uint64s: the key, and
// the low and high halves of a 128-bit counter.
func Philox(state *graph.Node, shape layouts.Shape) (bits, next *graph.Node) {
	if bad := checkPhilox(state, shape); bad != nil {
		return bad, bad
	}
	g := state.Graph()
	key, low, high := graph.SliceAxis(state, 0, 0, 1), graph.SliceAxis(state, 0, 1, 2), graph.SliceAxis(state, 0, 2, 3)
	advance := func(by *graph.Node) (*graph.Node, *graph.Node) {
		sum := graph.Add(low, by)
		return sum, graph.Add(high, graph.Convert(graph.Apply(graph.OpLess, sum, low), layouts.Uint64))
	}
	const blockBytes = 16
	blocks := (shape.Bytes() + blockBytes - 1) / blockBytes
	lows, highs := advance(g.Iota(layouts.NewShape(layouts.Uint64, blocks, 1), 0))
	columns := philoxBlock(key, lows, highs)
	if shape.DType == layouts.Uint64 {
		columns = []*graph.Node{joinWords(columns[0], columns[1]), joinWords(columns[2], columns[3])}
	}
	stream := graph.Reshape(graph.Concat(1, columns...), blocks*len(columns))
	nextLow, nextHigh := advance(g.Scalar(layouts.Uint64, float64(blocks)))
	return graph.Reshape(graph.SliceAxis(stream, 0, 0, shape.Size()), shape.Dims...), graph.Concat(0, key, nextLow, nextHigh)
}

func checkPhilox(state *graph.Node, shape layouts.Shape) *graph.Node {
	if bad := graph.Failed(state); bad != nil {
		return bad
	}
	if err := shape.Check(); err != nil {
		return graph.Errorf("philox", []*graph.Node{state}, "%w", err)
	}
	if !state.Shape.Equal(layouts.NewShape(layouts.Uint64, 3)) || !shape.DType.Is(layouts.Unsigned) {
		return graph.Errorf("philox", []*graph.Node{state}, "the state must be u64[3], and the result, %v, unsigned", shape)
	}
	return nil
}

// philoxBlock enciphers each counter into four Uint32 words.
func philoxBlock(key, low, high *graph.Node) []*graph.Node {
	k0, k1 := splitWords(key)
	c0, c1 := splitWords(low)
	c2, c3 := splitWords(high)
	for range 10 {
		c0, c1, c2, c3 = xor(xor(highProduct(c2, 0xCD9E8D57), c1), k0), times(c2, 0xCD9E8D57),
			xor(xor(highProduct(c0, 0xD2511F53), c3), k1), times(c0, 0xD2511F53)
		k0, k1 = plus(k0, 0x9E3779B9), plus(k1, 0xBB67AE85)
	}
	return []*graph.Node{c0, c1, c2, c3}
}

// highProduct returns the upper word of x × factor. It multiplies 16-bit halves,
// because few vector units multiply 64-bit lanes.
func highProduct(x *graph.Node, factor uint32) *graph.Node {
	lowHalf := func(x *graph.Node) *graph.Node {
		return graph.Apply(graph.OpAnd, x, graph.ScalarLike(x, math.MaxUint16))
	}
	x0, x1 := lowHalf(x), shiftRight(x, 16)
	f0, f1 := float64(factor&math.MaxUint16), float64(factor>>16)
	first := graph.Add(times(x1, f0), shiftRight(times(x0, f0), 16))
	second := graph.Add(times(x0, f1), lowHalf(first))
	return graph.Add(times(x1, f1), graph.Add(shiftRight(first, 16), shiftRight(second, 16)))
}

func splitWords(x *graph.Node) (low, high *graph.Node) {
	return graph.Convert(x, layouts.Uint32), graph.Convert(shiftRight(x, 32), layouts.Uint32)
}

func joinWords(low, high *graph.Node) *graph.Node {
	low, high = graph.Convert(low, layouts.Uint64), graph.Convert(high, layouts.Uint64)
	return graph.Apply(graph.OpOr, low, graph.Apply(graph.OpShiftLeft, high, graph.ScalarLike(high, 32)))
}
