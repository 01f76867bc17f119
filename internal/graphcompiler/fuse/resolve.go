package fuse

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/graphcompiler/rewrite"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// domain returns the node whose elements a member visits.
func (m member) domain() *graph.Node {
	if m.node.Kind == graph.KindReduce && !m.copied {
		return m.node.Args[0]
	}
	return cmp.Or(m.part, m.node)
}

// resolver makes one attempt at a loop over a given space.
type resolver struct {
	*fuser
	loop    *plan.Loop
	roles   []role // of the axes of a matrix product or a segmented reduction
	domain  layouts.Strided
	current member
	totals  []layouts.Strided // of each reduction and scan: the map to its results

	// What went wrong first, if anything.
	failed, operandGrows bool
	cut                  layouts.Cut
	obstacle             *graph.Node
}

// computed is a member's element at each point. It has no term if it is not ready until the loop ends.
type computed struct {
	term *plan.Term
	at   layouts.Strided
}

// resolve builds the loop that computes members together. Its space starts as
// one axis and is cut wherever a view needs it. If there is no such loop, it may
// return a node that stands in the way.
func (f *fuser) resolve(members []member) (*plan.Loop, *graph.Node) {
	first := members[0]
	space, roles := []int{first.domain().Shape.Size()}, []role(nil)
	if first.node.Kind == graph.KindDot && !first.copied {
		space, roles = productSpace(first.node)
	}
	if first.node.Kind == graph.KindSegments && !first.copied {
		space, roles = segmentSpace(first.node)
	}
	var spared *graph.Node // the first operand for whose sake a product was cut
	for {
		r := &resolver{fuser: f, loop: &plan.Loop{Space: space, Stores: make([]plan.Store, 0, len(members))}, roles: roles, domain: layouts.RowMajor(space)}
		clear(r.inLoop)
		r.leaves = r.leaves[:0]
		for _, m := range members {
			if r.failed = r.failed || m.domain().Shape.Size() != first.domain().Shape.Size(); !r.failed {
				r.member(m)
			}
		}
		switch {
		case !r.failed && r.orderAxes():
			if spared != nil && wasteful(r.loop, first.node.Shape.Dims) {
				return nil, spared
			}
			return r.loop, nil
		case r.cut.Inner == 0 || !r.mayCut(r.cut, first.node):
			return nil, r.obstacle
		case r.operandGrows && spared == nil:
			spared = r.obstacle
		}
		if space = r.cut.Space(space); roles != nil {
			roles = slices.Insert(roles, r.cut.Axis, roles[r.cut.Axis])
		}
	}
}

func (r *resolver) member(m member) {
	r.current = m
	n := m.node
	at := r.domain
	if m.order != nil {
		at = r.compose(at, m.order.dims, m.order.Strided, nil)
	}
	store := plan.Store{To: plan.Access{Value: m.into, Strided: at}}
	if m.copied {
		store.Term = r.term(n, at)
		if m.barrier != nil {
			r.inLoop[m.barrier] = computed{store.Term, at}
		}
		r.loop.Stores = append(r.loop.Stores, store)
		return
	}
	switch n.Kind {
	case graph.KindDot:
		store.Term = r.dot(n)
		store.To.Strided = r.domain
		r.inLoop[n] = computed{store.Term, r.domain}
	case graph.KindReduce, graph.KindScan:
		dims := slices.Clone(n.Args[0].Shape.Dims)
		for _, a := range n.Axes {
			dims[a] = 1
		}
		total := layouts.RowMajor(dims)
		for _, a := range n.Axes {
			total.Strides[a] = 0
		}
		r.totals = append(r.totals, r.through(r.domain, n.Args[0], total))
		store.Term, store.Combiner, store.Running = r.term(n.Args[0], r.domain), n.Op, n.Kind == graph.KindScan
		if !store.Running {
			store.To.Strided = r.totals[len(r.totals)-1]
		}
		r.failed = r.failed || r.roles != nil || len(r.totals) > 1 && (store.Running || r.loop.Scans())
		r.inLoop[n] = computed{}
	case graph.KindSegments:
		store = r.segments(n, m.into)
	case graph.KindScatter:
		store.To, store.Number = r.windows(n, m.domain(), r.domain, m.into)
		store.Term, store.Combiner = r.term(m.domain(), r.domain), n.Op
	case graph.KindConcat:
		part := layouts.RowMajor(n.Shape.Dims)
		part.Offset = m.at
		store.To.Strided = r.through(r.domain, m.domain(), part)
		store.Term = r.term(m.domain(), r.domain)
		r.inLoop[n] = computed{}
	default:
		store.Term = r.compute(n, at)
		r.inLoop[n] = computed{store.Term, at}
	}
	r.loop.Stores = append(r.loop.Stores, store)
}

// through follows an index map into n and on through a view of n's dimensions.
func (r *resolver) through(at layouts.Strided, n *graph.Node, view layouts.Strided) layouts.Strided {
	return r.compose(at, n.Shape.Dims, view, n)
}

func (r *resolver) compose(at layouts.Strided, dims []int, view layouts.Strided, obstacle *graph.Node) layouts.Strided {
	composed, cut, ok := at.Through(r.loop.Space, dims, view)
	if !ok && !r.failed {
		r.failed, r.cut, r.obstacle = true, cut, obstacle
	}
	return composed
}

// term returns the element of n that at reaches.
func (r *resolver) term(n *graph.Node, at layouts.Strided) *plan.Term {
	if c, ok := r.inLoop[n]; ok || r.failed {
		r.failed = r.failed || c.term == nil || !at.Same(c.at, r.loop.Space)
		return c.term
	}
	switch {
	case n.Kind == graph.KindConstant && n.Shape.Size() == 1:
		return &plan.Term{Kind: plan.Scalar, DType: n.Shape.DType, Bits: n.Literal.Bits()}
	case !r.computes(n):
		return r.read(n, at)
	}
	return r.compute(n, at)
}

// computes reports whether the current member works n out, and does not read it from memory.
func (r *resolver) computes(n *graph.Node) bool {
	return r.values[n.ID()] == nil || r.copies[n] > r.current.copies
}

// needsComplete fails if the loop itself writes n.
func (r *resolver) needsComplete(n *graph.Node) {
	_, unfinished := r.inLoop[n]
	r.failed = r.failed || unfinished
}

func (r *resolver) read(n *graph.Node, at layouts.Strided) *plan.Term {
	r.needsComplete(n)
	for _, t := range r.leaves {
		if t.From.Value == r.values[n.ID()] && t.From.Same(at, r.loop.Space) {
			return t
		}
	}
	t := &plan.Term{Kind: plan.Read, DType: n.Shape.DType, From: plan.Access{Value: r.values[n.ID()], Strided: at}}
	r.leaves = append(r.leaves, t)
	return t
}

// index returns a read that only serves as an index. Its size does not bear on the number of lanes.
func (r *resolver) index(n *graph.Node, at layouts.Strided) *plan.Term {
	r.needsComplete(n)
	return &plan.Term{Kind: plan.Read, DType: layouts.Int32, From: plan.Access{Value: r.values[n.ID()], Strided: at}}
}

// compute is term for a node that is not read from memory.
func (r *resolver) compute(n *graph.Node, at layouts.Strided) *plan.Term {
	switch n.Kind {
	case graph.KindView:
		return r.term(n.Args[0], r.through(at, n, n.View))
	case graph.KindWithin:
		return r.within(n, at)
	case graph.KindPhilox:
		return r.philox(n, at)
	case graph.KindIota:
		return &plan.Term{Kind: plan.Index, DType: n.Shape.DType, From: plan.Access{Strided: at}}
	case graph.KindGather:
		table := rewrite.Unshaped(n.Args[0])
		r.needsComplete(table)
		if rewrite.SmallTable(n) {
			first := layouts.Strided{Offset: n.View.Offset, Strides: make([]int, len(r.loop.Space))}
			from := plan.Access{Value: r.values[table.ID()], Strided: first, Windows: n.Windows, Step: n.View.Strides[0]}
			return &plan.Term{Kind: plan.Table, DType: n.Shape.DType, From: from, Args: []*plan.Term{r.term(n.Args[1], at)}}
		}
		from, number := r.windows(n, n, at, r.values[table.ID()])
		return &plan.Term{Kind: plan.Lookup, DType: n.Shape.DType, From: from, Args: []*plan.Term{number}}
	}
	if n.Op == graph.OpCopy {
		return r.term(n.Args[0], at)
	}
	t := &plan.Term{Kind: plan.Apply, DType: n.Shape.DType, Op: n.Op, Args: make([]*plan.Term, len(n.Args))}
	for i, arg := range n.Args {
		if t.Args[i] = t.Args[slices.Index(n.Args, arg)]; t.Args[i] == nil {
			t.Args[i] = r.term(arg, at)
		}
	}
	return t
}

// orderAxes moves the reduced axes last. It fails if two reductions disagree on them.
func (r *resolver) orderAxes() bool {
	l := r.loop
	var order []int
	if l.Kept = len(l.Space); l.Dot != nil {
		order, l.Kept = r.productOrder()
	}
	for _, total := range r.totals {
		var kept, reduced []int
		for a, stride := range total.Strides {
			if stride == 0 {
				reduced = append(reduced, a)
			} else {
				kept = append(kept, a)
			}
		}
		if order != nil && !slices.Equal(order[l.Kept:], reduced) {
			return false
		}
		order, l.Kept = append(kept, reduced...), len(kept)
	}
	if order != nil {
		l.Space = ints.Pick(l.Space, order)
		l.Remap(func(m layouts.Strided) layouts.Strided {
			return layouts.Strided{Offset: m.Offset, Strides: ints.Pick(m.Strides, order)}
		})
	}
	return true
}
