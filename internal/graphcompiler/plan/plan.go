// Package plan is kiln's second representation. A plan is phases of fusion
// groups, each of which becomes one kernel. A group is loops over iteration
// spaces, which read and write values through affine index maps.
package plan

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/microkernels/tile"
	"github.com/kiln/kiln/layouts"
)

// Plan is a whole program. The groups of a phase are independent of each other.
type Plan struct {
	Phases [][]*Group
	Arena  int // in bytes
	// Donors lists, for each output, the inputs whose memory it may take over. No
	// two outputs may take the same one.
	Donors [][]int
}

// Level says where a value is kept. A value that never leaves its loop has no
// level: it is a Term, and stays in registers.
type Level uint8

// The levels.
const (
	Band     Level = iota + 1 // a task's scratch memory holds the task's part
	Arena                     // at byte At of the run's arena
	Input                     // parameter At
	Output                    // output At
	Constant                  // Literal, rearranged by Packing if there is one
)

// Value is a tensor in memory.
type Value struct {
	ID      int
	DType   layouts.DType
	Size    int // in elements
	Level   Level
	At      int
	Literal *graph.Literal
	Frozen  bool // an input that may be packed, as a constant is
	Packing *Packing
	Alias   *Value // if set, this is only that value's memory, read as another type
}

// Packing rearranges a batch of matrices into Panels. Source reads them over
// the space Batch × Rows × columns.
type Packing struct {
	Batch, Rows []int
	Source      layouts.Strided
	Panels      tile.Panels
	Parts       Parts // if the panels hold words, whose first parts Source reads
	Sparse      *Sparse
}

// Access reaches a value from each point of a loop's space.
type Access struct {
	Value *Value
	layouts.Strided
	// If there are Windows, the map leads into the first, and each further one lies Step on.
	Windows, Step int
	Window        *Term // the Read that numbers the window, if a product's weights lie in one for each matrix
	InRange       bool  // the indices that it reads are known to need no clamping
}

// Part is a run of a value's elements.
type Part struct {
	*Value
	First, End int
}

// Bytes returns the memory that v takes.
func (v *Value) Bytes() int { return v.Size * v.DType.Size() }

// Whole returns all of v.
func (v *Value) Whole() Part { return Part{v, 0, v.Size} }

// Part returns the least run that holds all that a reaches from a space.
func (a Access) Part(space []int) Part {
	if a.Value.Packing != nil {
		return a.Value.Whole()
	}
	least, greatest := a.Span(space)
	reach := (a.Windows - 1) * a.Step
	return Part{a.Value, least + min(reach, 0), greatest + max(reach, 0) + 1}
}

// Loop is an iteration space whose first Kept axes are parallel, and whose others are reduced.
type Loop struct {
	Space  []int
	Kept   int
	Stores []Store
	Dot    *Dot
	// Segments, if it is set, reads offsets. Each point of the first axis reduces only
	// the part of the last axis from its own offset up to the next. The first store
	// is that reduction, and any others are its epilogue.
	Segments *Term
	Longest  int // if set, a segment with more points than this counts as empty
	Bounds   []Bound
	Skip     Skip

	terms, reads []*Term // found once: the terms may be changed later, but not replaced
}

// Store writes a term at each point, or, with a combiner, its reduction.
type Store struct {
	To       Access
	Term     *Term
	Combiner graph.Op
	Running  bool  // the reduction so far is written at each point, as a scan needs
	Number   *Term // if set, each point is instead combined into the window that this Read names
}

// Scatters reports whether the loop writes to numbered windows. It then has no other store.
func (l *Loop) Scatters() bool { return len(l.Stores) > 0 && l.Stores[0].Number != nil }

// Edges returns a segmented reduction without its epilogue, and any other loop as it is.
func (l *Loop) Edges() *Loop {
	if l.Segments == nil {
		return l
	}
	return &Loop{Space: l.Space, Kept: l.Kept, Stores: l.Stores[:1], Segments: l.Segments, Longest: l.Longest}
}

// Weaves returns each set of a few stores that take turns in memory along an
// axis, as the parts of a concatenation of columns do, and are all of a value's.
func (l *Loop) Weaves(axis int) [][]Store {
	const most = 16
	var weaves [][]Store
	for _, first := range l.Stores {
		if turns := first.To.Strides[axis]; turns > 1 && turns <= most && first.Combiner == 0 {
			stores := slices.DeleteFunc(slices.Clone(l.Stores), func(s Store) bool { return s.To.Value != first.To.Value })
			woven := len(stores) == turns
			for i, s := range stores {
				woven = woven && s.To.Offset == first.To.Offset+i && slices.Equal(s.To.Strides, first.To.Strides)
			}
			if woven {
				weaves = append(weaves, stores)
			}
		}
	}
	return weaves
}

// Scans reports whether the loop writes running totals. It then has no other reduction.
func (l *Loop) Scans() bool {
	return slices.ContainsFunc(l.Stores, func(s Store) bool { return s.Running })
}

// Schedule says how a group's work is cut up. It changes results only by the order of sums.
type Schedule struct {
	Chunks []int   // a task's extent along each outer axis
	Tiles  []Tiles // for each loop
	Cycles int     // a guess at the time of one task
	Owners int     // if above 1, a scatter's windows are dealt out to so many, each with tasks of its own
}

// Tiles says what one step of a loop covers.
type Tiles struct {
	Sizes   []int    // along each axis; each divides its axis's chunk, unless that divides the axis
	Lane    int      // the axis that vectors lie along
	Strands int      // how many vectors' instructions are interleaved
	Ahead   []Access // over the loop's space: what it prefetches, for later loops or tasks, or for its epilogue
	Lead    int      // how many edges ahead its gathers and its scatter are prefetched
	Across  int      // an axis along which operands are loaded and then transposed, or -1
	Matmul  Matmul
}

// Groups returns every group that becomes a kernel, in the order of the phases.
func (p *Plan) Groups() []*Group {
	return slices.DeleteFunc(slices.Concat(p.Phases...), func(g *Group) bool { return g.Call != nil })
}
