package plan

// Frontier is one iteration of a loop over a graph, in a form that visits only the active
// vertices and their neighbours. Every other vertex is known to stay as it is.
//
// Its terms have the axes below, and its values are numbered by At: first those that it
// writes, of which the loop's state comes first, and then those that it only reads.
type Frontier struct {
	Values  []*Value
	Written int
	State   int

	Mask          *Value   // the state that says which vertices are active
	Offsets, Ends *Value   // the edges by source, and where each leads
	OnEdges       []*Value // Ends, and the other values that lie in its order
	Queue         *Value   // the active vertices, and then those that they have reached
	Queued        *Value   // for each vertex, 1 if it is in the queue and else 0
	Counts        *Value   // see CountActive

	Messages []Store // for each edge from an active vertex; each combines into a value of its own
	Updates  []Store // for each vertex in the queue
	Scalars  []Store // once; the first is the loop's condition

	Owners int // of the vertices, a power of two; each has a Queue and Counts of its own
	Limit  int // the most work for which a list is faster than a pass over all edges
}

// The axes of a Frontier's terms. Nothing varies along the last, which vectors lie along.
const (
	VertexAxis = iota // also an edge's source
	EndAxis
	EdgeAxis
	NoAxis
)

// The elements of a Frontier's Counts.
const (
	CountActive = iota // vertices
	CountQueued
	CountWork  // the active vertices and their edges
	CountOwner // its number
	Counts
)
