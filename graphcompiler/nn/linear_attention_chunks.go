package nn

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
	"github.com/kiln/kiln/layouts"
)

// chunkLength is how many positions share one pass over the state.
const chunkLength = 16

// inChunks is the recurrence as matrix products, for a decay that is one number
// at each position. Those multiply later positions by zero, so if any result is
// not finite, all are worked out again a position at a time.
func (l LinearAttention) inChunks(state *graph.Node, series []*graph.Node) (y, last *graph.Node) {
	length := series[0].Shape.Dims[positionAxis]
	y, last = recur(l.chunk, chunkLength, state, idioms.Map(series, func(x *graph.Node) *graph.Node {
		return graph.Pad(x, graph.ScalarLike(x, 0), positionAxis, 0, -length&(chunkLength-1))
	}))
	finite := func(x *graph.Node) *graph.Node {
		return graph.Reduce(graph.OpAnd, IsFinite(x), batchAxis, headAxis, positionAxis, featureAxis)
	}
	args := slices.Concat([]*graph.Node{graph.SliceAxis(y, positionAxis, 0, length), last, state}, series)
	keep := graph.NewFunction(args, func(p []*graph.Node) []*graph.Node { return p[:2] })
	redo := graph.NewFunction(args, func(p []*graph.Node) []*graph.Node {
		y, last := recur(l.step, 1, p[2], p[3:])
		return []*graph.Node{y, last}
	})
	results := graph.If(graph.Apply(graph.OpAnd, finite(y), finite(last)), keep, redo, args...)
	return results[0], results[len(results)-1]
}

// chunk is step for several positions.
func (l LinearAttention) chunk(state *graph.Node, at []*graph.Node) (y, next *graph.Node) {
	query, key, value, gates := at[0], at[1], at[2], at[3:]
	pairs := layouts.NewShape(layouts.Int32, chunkLength, chunkLength)
	later, earlier := state.Graph().Iota(pairs, 0), state.Graph().Iota(pairs, 1)
	logDecay := graph.Broadcast(graph.ScalarLike(value, 0), withFeatures(value, 1)...)
	if l.LogDecay != nil {
		logDecay = gates[0]
	}
	// Each decay is summed over its own positions, as a difference of two sums would cancel.
	decay := func(logs *graph.Node) *graph.Node {
		return graph.Apply(graph.OpExp, graph.Scan(graph.OpAdd, logs, positionAxis))
	}
	fromStart := decay(logDecay)
	between := orZero(graph.Apply(graph.OpLessEqual, earlier, later), decay(orZero(graph.Apply(graph.OpLess, earlier, later), logDecay)))
	recall := func(x *graph.Node) *graph.Node {
		return graph.Mul(pairwise(x, featureAxis, state, positionAxis), fromStart)
	}
	overlap := func(x *graph.Node) *graph.Node { return graph.Mul(pairwise(x, featureAxis, key, featureAxis), between) }
	if l.Beta != nil {
		beta := gates[len(gates)-1]
		inverse := invertUnitLower(graph.Mul(overlap(key), beta), later, earlier)
		value = pairwise(inverse, featureAxis, graph.Mul(graph.Sub(value, recall(key)), beta), positionAxis)
	}
	atEnd := func(x *graph.Node) *graph.Node { return graph.SliceAxis(x, positionAxis, chunkLength-1, chunkLength) }
	written := graph.Mul(key, graph.Transpose(atEnd(between), batchAxis, headAxis, featureAxis, positionAxis))
	return graph.Add(recall(query), pairwise(overlap(query), featureAxis, value, positionAxis)),
		graph.Add(graph.Mul(state, atEnd(fromStart)), pairwise(written, positionAxis, value, positionAxis))
}

// invertUnitLower inverts matrices that have ones on the diagonal and a's elements
// below it. It does so for blocks along the diagonal, and doubles their size.
func invertUnitLower(a, row, column *graph.Node) *graph.Node {
	inverse := graph.Broadcast(ConvertLike(graph.Apply(graph.OpEqual, row, column), a), a.Shape.Dims...)
	for level := 0; 1<<level < chunkLength; level++ {
		joins := graph.Apply(graph.OpEqual, shiftRight(xor(row, column), level), graph.ScalarLike(row, 1))
		corners := orZero(graph.Apply(graph.OpAnd, joins, graph.Apply(graph.OpLess, column, row)), a)
		if level > 0 {
			corners = pairwise(pairwise(inverse, featureAxis, corners, positionAxis), featureAxis, inverse, positionAxis)
		}
		inverse = graph.Sub(inverse, corners)
	}
	return inverse
}
