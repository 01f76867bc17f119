// Package segments builds a segmented reduction in which no segment holds up the
// threads: a long one is folded in pieces, whose bounds depend only on the offsets.
package segments

import (
	"math/bits"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

const (
	shortestPiece = 1 << 12 // slices
	mostPieces    = 1 << 11 // so few that their scatter is never shared among threads
	piecesInLong  = 4       // a segment with more is long
)

// Reduce is graph.ReduceSegments for offsets that never fall, and that lie within x.
func Reduce(op graph.Op, x, offsets *graph.Node) *graph.Node {
	plain := graph.ReduceSegments(op, x, offsets)
	if plain.Err() != nil || plain.Shape.Size() == 0 || x.Shape.DType.Is(layouts.Complex) {
		return plain
	}
	slices, narrow := x.Shape.Dims[0], x.Shape.DType
	piece := max(1<<bits.Len(uint(slices/mostPieces)), shortestPiece)
	long, cut := piecesInLong*piece, cutLong[int32]
	if offsets.Shape.DType == layouts.Int64 {
		cut = cutLong[int64]
	}
	if slices <= long || offsets.Kind == graph.KindConstant && !HasLong(offsets.Literal.Bytes(), offsets.Shape.DType, long) {
		return plain
	}
	spare := slices/piece + 2*(slices/long) + 1
	cuts := x.Graph().Invoke(graph.Routine{Name: "cut long segments", Tasks: 1,
		Results: []layouts.Shape{layouts.NewShape(offsets.Shape.DType, spare+1), layouts.NewShape(layouts.Int32, spare)},
		Run:     func(results, args [][]byte, _ int) error { cut(results, args[0], piece); return nil }}, offsets)

	// Each long segment has a slot for its total, by where it starts. The others share slot 0, which stays neutral.
	wide, dims := graph.Convert(x, narrow.Wide()), append([]int{slices/long + 1}, x.Shape.Dims[1:]...)
	totals := graph.Scatter(op, graph.Broadcast(graph.Convert(graph.Neutral(op, x), narrow.Wide()), dims...), cuts[1], upTo(piece, op, wide, cuts[0]), graph.Rows(dims...))
	return graph.Convert(graph.Apply(op, upTo(long, op, wide, offsets), graph.TakeRows(totals, slots(offsets, long))), narrow)
}

// upTo is graph.ReduceSegments that takes a segment of more than so many slices as empty.
func upTo(longest int, op graph.Op, x, offsets *graph.Node) *graph.Node {
	n := *graph.ReduceSegments(op, x, offsets)
	n.Windows = longest
	return x.Graph().Clone(&n, n.Args...)
}

func slots(offsets *graph.Node, long int) *graph.Node {
	count := offsets.Shape.Size() - 1
	starts, ends := graph.SliceAxis(offsets, 0, 0, count), graph.SliceAxis(offsets, 0, 1, count+1)
	number := func(n int) *graph.Node { return graph.ScalarLike(offsets, float64(n)) }
	slot := graph.Add(graph.Apply(graph.OpShiftRight, starts, number(bits.TrailingZeros(uint(long)))), number(1))
	return graph.Convert(graph.Select(graph.Apply(graph.OpLess, number(long), graph.Sub(ends, starts)), slot, number(0)), layouts.Int32)
}

// cutLong writes the offsets of the pieces, and their slots. What lies between two long segments has the slot -1.
func cutLong[I layouts.Index](results [][]byte, offsets []byte, piece int) {
	cuts, slots := layouts.Elements[I](results[0])[:1], layouts.Elements[int32](results[1])[:0]
	cuts[0] = 0
	eachLong(layouts.Elements[I](offsets), piecesInLong*piece, func(start, end int) bool {
		cuts, slots = append(cuts, I(start)), append(slots, -1)
		for at := start; at < end; at += piece {
			cuts, slots = append(cuts, I(min(at+piece, end))), append(slots, int32(start/(piecesInLong*piece)+1))
		}
		return true
	})
	for len(slots) < len(results[1])/layouts.Int32.Size() {
		cuts, slots = append(cuts, cuts[len(cuts)-1]), append(slots, -1)
	}
}

// HasLong reports whether rising offsets, of Int32 or Int64, bound a segment of more than so many slices.
func HasLong(offsets []byte, t layouts.DType, long int) bool {
	stop := func(_, _ int) bool { return false }
	if t == layouts.Int64 {
		return !eachLong(layouts.Elements[int64](offsets), long, stop)
	}
	return !eachLong(layouts.Elements[int32](offsets), long, stop)
}

// eachLong visits the long segments in order, for as long as visit returns true. It bisects, so it reads few offsets.
func eachLong[I layouts.Index](offsets []I, long int, visit func(start, end int) bool) bool {
	switch last := len(offsets) - 1; {
	case last < 1 || int64(offsets[last])-int64(offsets[0]) <= int64(long):
		return true
	case last == 1:
		return visit(int(offsets[0]), int(offsets[1]))
	default:
		return eachLong(offsets[:last/2+1], long, visit) && eachLong(offsets[last/2:], long, visit)
	}
}
