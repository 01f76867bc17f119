package rewrite

import (
	"math/bits"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// This file widens only the windows that a scatter reaches. Each window's updates are combined
// in the place of its last one, and that is the one that wins when all are written back.

// widenReached returns nil unless a scatter n reaches only a sliver of x. It combines in the type of updates.
func widenReached(n, x, numbers, updates *graph.Node) *graph.Node {
	const lookupCost = 32 // of a window's number, in elements
	w := graph.Windows{Dims: slices.Concat([]int{n.Windows}, updates.Shape.Dims[1:]), Map: n.View}
	count := numbers.Shape.Size()
	least, greatest := layouts.Strided{Strides: w.Map.Strides[1:]}.Span(w.Dims[1:])
	mayOverlap := count > 1 && greatest-least >= max(w.Map.Strides[0], -w.Map.Strides[0])
	if mayOverlap {
		count = updates.Shape.Size()
	}
	if updates.Shape.Size()*sliver+(count-1)*lookupCost > x.Shape.Size() || count >= 1<<30 || willFold(x, numbers, updates) {
		return nil
	}
	if mayOverlap {
		numbers, updates, w = elementsOf(numbers, w), graph.Reshape(updates, count), graph.Rows(x.Shape.Size())
	}
	reached := graph.Convert(graph.Gather(x, numbers, w), updates.Shape.DType)
	if count == 1 {
		reached = graph.Apply(n.Op, reached, updates)
	} else {
		reached = graph.Scatter(n.Op, reached, lastAlike(numbers), updates, graph.Rows(updates.Shape.Dims...))
	}
	return graph.Scatter(graph.OpCopy, x, numbers, graph.Convert(reached, x.Shape.DType), w)
}

// elementsOf returns where each element of some windows lies, or -1 if its window is out of range.
func elementsOf(numbers *graph.Node, w graph.Windows) *graph.Node {
	numbers = graph.Convert(numbers, layouts.Int64)
	dims := slices.Concat([]int{numbers.Shape.Size()}, w.Dims[1:])
	number := func(n int) *graph.Node { return graph.Const(numbers.Graph(), []int64{int64(n)}) }
	numbers = graph.BroadcastInDim(numbers, dims, 0)
	at := graph.Add(graph.Mul(numbers, number(w.Map.Strides[0])), number(w.Map.Offset))
	for a := 1; a < len(dims); a++ {
		at = graph.Add(at, graph.Mul(numbers.Graph().Iota(at.Shape, a), number(w.Map.Strides[a])))
	}
	inside := graph.Apply(graph.OpAnd, graph.Apply(graph.OpLessEqual, number(0), numbers), graph.Apply(graph.OpLess, numbers, number(w.Dims[0])))
	return graph.Reshape(graph.Select(inside, at, number(-1)), at.Shape.Size())
}

// lastAlike returns, for each of some numbers, the place of the last one that equals it.
func lastAlike(numbers *graph.Node) *graph.Node {
	count, find := numbers.Shape.Size(), findLast[int32]
	if numbers.Shape.DType == layouts.Int64 {
		find = findLast[int64]
	}
	shapes := []layouts.Shape{layouts.NewShape(layouts.Int32, count), layouts.NewShape(layouts.Int32, 2<<bits.Len(uint(count)))}
	return numbers.Graph().Invoke(graph.Routine{Name: "find repeats", Results: shapes, Tasks: 1, Run: find}, numbers)[0]
}

// findLast keeps a hash table in its second result, as a map would allocate on each run.
func findLast[I layouts.Index](results, args [][]byte, _ int) error {
	const goldenRatio = 0x9e3779b97f4a7c15
	numbers, last, table := layouts.Elements[I](args[0]), layouts.Elements[int32](results[0]), layouts.Elements[int32](results[1])
	clear(table) // which holds places from 1
	for i, number := range slices.Backward(numbers) {
		at, _ := bits.Mul64(uint64(number)*goldenRatio, uint64(len(table)))
		for table[at] != 0 && numbers[table[at]-1] != number {
			at = (at + 1) & uint64(len(table)-1)
		}
		table[at] = max(table[at], int32(i+1))
		last[i] = table[at] - 1
	}
	return nil
}
