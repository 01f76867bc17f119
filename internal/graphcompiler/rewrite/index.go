package rewrite

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// indexName is that of the only routines that derived values may depend on. Their
// operands say all that they do, as a derived value's recipe leaves routines out.
const indexName = "index edges"

// edgeIndex is edges sorted by a key, and otherwise in their own order. Each key has a
// segment, and the edges whose key is out of range follow the last.
type edgeIndex struct {
	order   *graph.Node // the edges' numbers
	offsets *graph.Node // of the segments
}

// indexEdges sorts edges by a vector of keys that should lie below count. It is a
// counting sort, whose threads each take a run of the edges.
func (t traverser) indexEdges(keys *graph.Node, count int) edgeIndex {
	const cyclesEach = 4
	if bad := graph.Failed(keys); bad != nil {
		return edgeIndex{bad, bad}
	}
	g, edges := keys.Graph(), keys.Shape.Size()
	s := edgeSort{count: count, edges: edges, runs: max(min(edges/max(2*count, manyEdges), t.Threads), 1)}
	vector := func(size int) layouts.Shape { return layouts.NewShape(layouts.Int32, size) }
	step := func(run func(results, args [][]byte, task int) error, tasks int, results []layouts.Shape, args ...*graph.Node) []*graph.Node {
		sizes := graph.Const(g, []int64{int64(count), int64(s.runs)}, 2)
		return g.Invoke(graph.Routine{Name: indexName, Tasks: tasks, Cycles: cyclesEach * edges / tasks, Run: run, Results: results}, append(args, sizes)...)
	}
	tally, place, perKey := tallyKeys[int32], placeEdges[int32], vector(s.runs*(count+1))
	if keys.Shape.DType == layouts.Int64 {
		tally, place = tallyKeys[int64], placeEdges[int64]
	}
	bind := func(f func(edgeSort, [][]byte, [][]byte, int)) func(results, args [][]byte, task int) error {
		return func(results, args [][]byte, task int) error { f(s, results, args, task); return nil }
	}
	tallies := step(bind(tally), s.runs, []layouts.Shape{perKey}, keys)[0]
	layout := step(bind(edgeSort.layOut), 1, []layouts.Shape{perKey, vector(count + 1)}, tallies)
	return edgeIndex{step(bind(place), s.runs, []layouts.Shape{vector(edges), perKey}, keys, layout[0])[0], layout[1]}
}

// clamped returns the nearest Int32 in a range to each index.
func clamped(indices *graph.Node, least, greatest int) *graph.Node {
	indices = graph.Apply(graph.OpMax, indices, graph.ScalarLike(indices, float64(least)))
	return graph.Convert(graph.Apply(graph.OpMin, indices, graph.ScalarLike(indices, float64(greatest))), layouts.Int32)
}

// edgeSort has the sizes of a sort. Keys out of range count as one more key.
type edgeSort struct{ count, edges, runs int }

// perKey returns a run's part of a table with a number for each key.
func (s edgeSort) perKey(table []byte, run int) []int32 {
	return layouts.Elements[int32](table)[run*(s.count+1):][:s.count+1]
}

func (s edgeSort) start(run int) int { return s.edges * run / s.runs }

func tallyKeys[K layouts.Index](s edgeSort, results, args [][]byte, run int) {
	tallies := s.perKey(results[0], run)
	clear(tallies)
	for _, key := range layouts.Elements[K](args[0])[s.start(run):s.start(run+1)] {
		tallies[min(uint64(key), uint64(len(tallies)-1))]++
	}
}

// layOut turns the tallies into where each run's edges of each key start, and into segments.
func (s edgeSort) layOut(results, args [][]byte, _ int) {
	ints := layouts.Elements[int32]
	tallies, starts, offsets := ints(args[0]), ints(results[0]), ints(results[1])
	var at int32
	for key := range offsets {
		offsets[key] = at
		for i := key; i < len(tallies); i += len(offsets) {
			starts[i], at = at, at+tallies[i]
		}
	}
}

func placeEdges[K layouts.Index](s edgeSort, results, args [][]byte, run int) {
	order, next, first := layouts.Elements[int32](results[0]), s.perKey(results[1], run), s.start(run)
	copy(next, s.perKey(args[1], run))
	for i, key := range layouts.Elements[K](args[0])[first:s.start(run+1)] {
		at := &next[min(uint64(key), uint64(len(next)-1))]
		order[*at] = int32(first + i)
		*at++
	}
}
