package rewrite

import (
	"fmt"
	"math"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/graphcompiler/schedule"
	"github.com/kiln/kiln/internal/graphcompiler/segments"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/layouts"
)

// This file chooses how a scatter of many rows meets its edges.

// Traversal holds the options for how graphs are walked. Each may be "auto".
type Traversal struct {
	Edges    string // "push", "pull" or "blocked"
	Frontier string // "list" or "bitmap"
	Threads  int
}

// manyEdges is the number from which an index pays, and from which a thread does.
const manyEdges = 1 << 12

type traverser struct {
	Traversal
	target.Description
	folder Folder
}

func traverses(n *graph.Node) bool { return n.Kind == graph.KindScatter || n.Kind == graph.KindWhile }

func traverse(p graph.Function, d target.Description, folder Folder) (graph.Function, error) {
	if folder == nil {
		return p, nil
	}
	t := traverser{folder.Traversal(), d, folder}
	return rebuild(p, func(_ *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node {
		switch {
		case n.Kind == graph.KindWhile:
			return t.followFrontier(n, args)
		case n.Kind != graph.KindScatter || n.Op == graph.OpCopy || !coversRows(n, n.Args[2], n):
			return nil
		}
		return t.scatter(scatter{n.Op, args[0], args[1], args[2], slices.Concat([]int{n.Windows}, args[2].Shape.Dims[1:])})
	})
}

// coversRows reports whether the windows of a gather or a scatter n are all the rows of a table.
func coversRows(n, moved, table *graph.Node) bool {
	dims := slices.Concat([]int{n.Windows}, moved.Shape.Dims[1:])
	return layouts.Product(dims) == table.Shape.Size() && n.View.Same(layouts.RowMajor(dims), dims) &&
		max(n.Windows, moved.Shape.Dims[0]) < math.MaxInt32/2
}

// scatter combines the rows of updates into those of x, which is taken to have dims.
type scatter struct {
	op               graph.Op
	x, ends, updates *graph.Node
	dims             []int
}

// scatter returns a faster form, or nil.
func (t traverser) scatter(s scatter) (result *graph.Node) {
	if willFold(s.x, s.ends, s.updates) || s.ends.Shape.Size() < manyEdges && (t.Edges == "auto" || t.Edges == "push") {
		return nil
	}
	if edges := s.ends.Shape.Size(); edgesBetween(0, edges).pick(s.updates).Err() != nil {
		s.updates = inLine(s.updates, edges, map[*graph.Node]*graph.Node{})
	}
	switch way, err := t.choose(t.propose(s)); {
	case err != nil:
		return graph.Errorf("scatter", []*graph.Node{s.x, s.ends, s.updates}, "%w", err)
	case way.Pull == 1:
		result = t.pull(s)
	case way.Block > 0:
		result = t.blocked(s, way.Block).push(way.Copies)
	default:
		result = s.push(way.Copies)
	}
	if result.Err() != nil {
		return nil
	}
	return result
}

// choose gives a schedule to a traversal that has many edges.
func (t traverser) choose(way plan.Traversal) (plan.Traversal, error) {
	if way.Edges < manyEdges {
		return way, nil
	}
	return t.folder.Choose(way)
}

// propose returns the way that the options ask for, or else the cost model's.
func (t traverser) propose(s scatter) plan.Traversal {
	edges, vertices := s.ends.Shape.Size(), s.dims[0]
	way := plan.Traversal{Vertices: vertices, Edges: edges,
		Work:      fmt.Sprintf("%s into %s %v %v", describeEdges(edges, s.ends), plan.Extents(s.dims), s.x.Shape.DType, s.op),
		Sortable:  edgesInOrder(s.ends, nil).pick(s.updates).Err() == nil,
		Divisible: edgesBetween(0, edges).pick(s.updates).Err() == nil && edgesBetween(0, edges).pick(s.ends).Err() == nil}
	if gather := largestGather(s.updates); gather != nil {
		way.Work += fmt.Sprint(" from ", gather.Windows)
	}
	if !way.Sortable {
		way.Work += ", in order"
	}
	if way.Copies = t.copies(s); !way.Divisible {
		way.Work, way.Copies = way.Work+", in one run", 1
	}
	switch indexed := t.Edges == "auto" && edges >= vertices && settled(s.ends); {
	case !way.Sortable:
	case t.Edges == "blocked" || indexed && t.suitsBlocks(s):
		way.Block = min(max(t.L1/s.rowBytes(), 1), vertices)
	case t.Edges == "pull" || indexed || t.Edges == "auto" && s.paysForSorting():
		way.Pull = 1
	}
	return way
}

func describeEdges(count int, ends ...*graph.Node) string {
	if settled(ends...) {
		return fmt.Sprint(count, " settled edges")
	}
	return fmt.Sprint(count, " edges")
}

// paysForSorting reports whether updating rows in memory takes longer than a sort on each run.
// A pull also rewrites the rows that no edge reaches, which a push may leave where they are.
func (s scatter) paysForSorting() bool {
	const forEdge, forRow = 320, 128 // a sort's time, in bytes of rows
	cost := forRow
	if !isNeutral(s.op, s.x) {
		cost += s.rowBytes()
	}
	return s.ends.Shape.Size()*(s.rowBytes()-forEdge) > s.dims[0]*cost
}

// once derives a node if it may.
func (t traverser) once(n *graph.Node) *graph.Node {
	if n.Err() != nil || !settled(n) {
		return n
	}
	return t.folder.Derive(n.Graph(), n)[0]
}

// pull has each row fold its own edges.
func (t traverser) pull(s scatter) *graph.Node {
	vertices := s.dims[0]
	index := t.indexEdges(s.ends, vertices)
	updates := edgesInOrder(index.order, t.folder).pick(s.updates)
	if updates.Err() != nil {
		return updates
	}
	offsets := t.once(index.offsets)
	rows := segments.Reduce(s.op, updates, offsets)
	if !isNeutral(s.op, s.x) {
		x := graph.Reshape(s.x, s.dims...)
		rows = graph.Apply(s.op, x, rows)
		if s.op == graph.OpAdd && x.Shape.DType.Is(layouts.Float) { // an empty row keeps its −0
			reached := graph.Apply(graph.OpLess, graph.SliceAxis(offsets, 0, 0, vertices), graph.SliceAxis(offsets, 0, 1, vertices+1))
			rows = graph.Select(graph.BroadcastInDim(reached, s.dims, 0), rows, x)
		}
	}
	return graph.Reshape(rows, s.x.Shape.Dims...)
}

func isNeutral(op graph.Op, n *graph.Node) bool {
	n = Source(n)
	return n.Kind == graph.KindConstant && n.Shape.Size() == 1 && n.Literal.Bits() == op.Neutral(n.Shape.DType)
}

// rowBytes returns the size of a row as it is combined.
func (s scatter) rowBytes() int {
	return layouts.Product(s.dims[1:]) * max(s.x.Shape.DType.Wide().Size(), 4)
}

// copies returns how many threads push into a result of their own. Wide rows are better shared
// out by columns. One copy may be the result itself.
func (t traverser) copies(s scatter) int {
	const wide = 1024
	edges := s.ends.Shape.Size()
	wanted := min(t.Threads/max(s.rowBytes()/wide, 1), schedule.MostCopies, edges/manyEdges)
	return max(min(wanted, 1+s.room()), 1)
}

// room returns how many copies of the result take no more memory than the edges' two ends.
func (s scatter) room() int {
	const bytesForEdge = 8
	return s.ends.Shape.Size() * bytesForEdge / (s.dims[0] * s.rowBytes())
}

// push cuts the edges into runs that are scattered side by side, and combines the results in order.
func (s scatter) push(copies int) *graph.Node {
	if bad := graph.Failed(s.ends, s.updates); bad != nil {
		return bad
	}
	g, edges := s.x.Graph(), s.ends.Shape.Size()
	if copies == 1 {
		return graph.Scatter(s.op, s.x, s.ends, s.updates, graph.Rows(s.dims...))
	}
	neutral := graph.Neutral(s.op, s.x)
	if s.op == graph.OpAdd && s.x.Shape.DType.Is(layouts.Float) && !isNeutral(s.op, s.x) {
		neutral = g.Scalar(s.x.Shape.DType, math.Copysign(0, -1))
	}
	part := func(i int, start *graph.Node) *graph.Node {
		run := edgesBetween(edges*i/copies, edges*(i+1)/copies)
		return graph.Scatter(s.op, start, run.pick(s.ends), run.pick(s.updates), graph.Rows(s.dims...))
	}
	start, size := graph.Broadcast(neutral, s.x.Shape.Dims...), s.x.Shape.Size()
	total := part(copies-1, start)
	for i := copies - 2; i > 0; i-- {
		total = graph.Apply(s.op, part(i, start), total)
	}
	if copies > s.room() { // the first is updated in place, and so takes no epilogue
		return graph.Scatter(s.op, part(0, s.x), graph.Const(g, []int32{0}, 1), graph.Reshape(total, 1, size), graph.Rows(1, size))
	}
	if total = graph.Apply(s.op, part(0, start), total); isNeutral(s.op, s.x) {
		return total
	}
	return graph.Apply(s.op, s.x, total)
}

// suitsBlocks reports whether rows are so narrow that the ends of their segments would cost as much
// as their edges, and so few that each thread can have a copy.
func (t traverser) suitsBlocks(s scatter) bool {
	const narrow, bytesForEdge = 8, 4
	return s.rowBytes() <= narrow && t.Threads <= schedule.MostCopies && t.Threads*s.dims[0]*s.rowBytes() <= bytesForEdge*s.ends.Shape.Size()
}

// blocked sorts the edges by blocks of so many rows, and within those by their source.
func (t traverser) blocked(s scatter, block int) scatter {
	order := s.x.Graph().Iota(layouts.NewShape(layouts.Int32, s.ends.Shape.Size()), 0)
	if gather := largestGather(s.updates); gather != nil && settled(gather.Args[1]) {
		order = t.indexEdges(gather.Args[1], gather.Windows).order
	}
	blocks := graph.TakeRows(clamped(s.ends, 0, s.dims[0]-1), order)
	blocks = graph.Div(blocks, graph.ScalarLike(blocks, float64(block)))
	picker := edgesInOrder(graph.TakeRows(order, t.indexEdges(blocks, s.dims[0]/block+1).order), t.folder)
	s.ends, s.updates = picker.pick(s.ends), picker.pick(s.updates)
	return s
}

// largestGather returns the gather with the most windows that a value is computed from, edge by edge.
func largestGather(updates *graph.Node) (largest *graph.Node) {
	seen := map[*graph.Node]bool{}
	for todo := []*graph.Node{updates}; len(todo) > 0; todo = todo[1:] {
		switch n := todo[0]; {
		case seen[n]:
		case n.Kind == graph.KindElementwise, n.Kind == graph.KindView:
			seen[n], todo = true, append(todo, n.Args...)
		case n.Kind == graph.KindGather && n.Shape.Dims[0] == updates.Shape.Dims[0] && n.Windows < math.MaxInt32/2 && (largest == nil || n.Windows > largest.Windows):
			largest = n
		}
	}
	return largest
}
