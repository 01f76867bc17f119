package plan

// Traversal is how a scatter of many rows, or a loop over a graph, walks its edges. It is chosen
// before there are groups, and decides which there will be.
type Traversal struct {
	// Work says what it computes. It makes the key in files of schedules, so its wording must not change.
	Work            string
	Vertices, Edges int
	Loop            bool
	// Whether the updates can be had in another order, or in runs, without being stored.
	Sortable, Divisible bool

	Pull   int // 1 if each row folds its own edges
	Block  int // rows by whose blocks the edges of a push are sorted, or 0
	Copies int // of the result, each of which takes a run of the edges
	List   int // the most active vertices and edges for which a loop keeps a list
}

// Key names the traversal in files of schedules.
func (t Traversal) Key() string { return keyOf([]byte(t.Work)) }
