package rewrite

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// indexName is that of the one routine that derived values may depend on. Its
// operands say all that it does, as a derived value's recipe leaves routines out.
const indexName = "index edges"

// edgeIndex is edges sorted by a key, and otherwise in their own order. Each key has a segment,
// of at most some length. The rest of its edges are in further segments, after those of all keys.
// Edges whose key is out of range come last, in no segment.
type edgeIndex struct {
	order   *graph.Node // the edges' numbers
	offsets *graph.Node // of the segments
	keys    *graph.Node // of the further segments, and -1 for each that is spare
}

// indexEdges sorts edges by a vector of keys that should lie below count.
func indexEdges(keys *graph.Node, count, longest int) edgeIndex {
	g, edges := keys.Graph(), keys.Shape.Size()
	further := max((edges-1)/longest, 0)
	vector := func(size int) layouts.Shape { return layouts.NewShape(layouts.Int32, size) }
	results := g.Invoke(graph.Routine{Name: indexName, Tasks: 1, Run: sortEdges,
		Results: []layouts.Shape{vector(edges), vector(count + further + 1), vector(further)}},
		clamped(keys, -1, count), g.Scalar(layouts.Int32, float64(count)), g.Scalar(layouts.Int32, float64(longest)))
	return edgeIndex{results[0], results[1], results[2]}
}

// clamped returns the nearest Int32 in a range to each index.
func clamped(indices *graph.Node, least, greatest int) *graph.Node {
	indices = graph.Apply(graph.OpMax, indices, graph.ScalarLike(indices, float64(least)))
	return graph.Convert(graph.Apply(graph.OpMin, indices, graph.ScalarLike(indices, float64(greatest))), layouts.Int32)
}

// sortEdges is a counting sort.
func sortEdges(results, args [][]byte, _ int) error {
	ints := layouts.Elements[int32]
	order, offsets, further := ints(results[0]), ints(results[1]), ints(results[2])
	keys, count, longest := ints(args[0]), ints(args[1])[0], ints(args[2])[0]
	type cursor struct{ next, room, overflow int32 }
	cursors := make([]cursor, count+2) // for the keys from -1 to count
	for _, key := range keys {
		cursors[key+1].room++
	}
	var at, segment int32
	start := func(size int32) { offsets[segment], segment, at = at, segment+1, at+size }
	for key := range count {
		cursors[key+1].next = at
		start(min(cursors[key+1].room, longest))
	}
	for key := range count {
		c := &cursors[key+1]
		for c.overflow = at; c.room > longest; {
			size := min(c.room-longest, longest)
			further[segment-count], c.room = key, c.room-size
			start(size)
		}
	}
	for int(segment-count) < len(further) {
		further[segment-count] = -1
		start(0)
	}
	start(0)
	cursors[0].next, cursors[count+1].next = at, at+cursors[0].room
	for edge, key := range keys {
		c := &cursors[key+1]
		order[c.next] = int32(edge)
		if c.next, c.room = c.next+1, c.room-1; c.room == 0 {
			c.next = c.overflow
		}
	}
	return nil
}
