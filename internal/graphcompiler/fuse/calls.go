package fuse

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/graphcompiler/rewrite"
	"github.com/kiln/kiln/layouts"
)

// passed returns the operands that a call reads where they lie. A While's state
// is not among them: it is copied into the results, and updated there.
func passed(call *graph.Node) []*graph.Node {
	if call.Kind == graph.KindWhile {
		return call.Args[len(call.Callee.Results):]
	}
	return call.Args
}

// placeCall makes a group of a While, an If or a routine.
func (f *fuser) placeCall(n *graph.Node) {
	call := &plan.Call{Kind: n.Kind, Callee: n.Callee}
	for i, shape := range n.Callee.Results {
		if n.Kind == graph.KindWhile {
			shape = n.Args[i].Shape
		}
		v := f.results[result{n, i}]
		if v == nil { // no one wants it, and yet it is written
			v = &plan.Value{ID: n.ID(), DType: shape.DType, Size: shape.Size()}
		}
		if n.Kind == graph.KindWhile {
			f.initialise(v, n.Args[i])
		}
		call.Results = append(call.Results, v)
	}
	for _, arg := range passed(n) {
		call.Args = append(call.Args, f.values[rewrite.Unshaped(arg).ID()])
	}
	if n.Kind == graph.KindIf {
		f.carry(n, call)
	}
	g := f.newGroup()
	g.Call = call
	for _, v := range g.Needs() {
		f.needs(g, v)
	}
	for _, v := range call.Results {
		f.wrote(g, v)
	}
}

// carry makes each result of an If that is an updated operand start as a copy of
// it, and passes that to the branches in the operand's place.
func (f *fuser) carry(n *graph.Node, call *plan.Call) {
	taken := map[int]bool{}
	for i, v := range call.Results {
		if at := carried(n, i); at > 0 && !taken[at] && f.results[result{n, i}] != nil && v.DType == n.Args[at].Shape.DType {
			f.initialise(v, n.Args[at])
			call.Args[at], taken[at] = v, true
		}
	}
}

// carried returns the operand of an If that a branch hands on as result i, as it is or updated, or -1.
func carried(n *graph.Node, i int) int {
	for _, branch := range n.Callee.Bodies {
		first := rewrite.Unshaped(branch.Outputs[i])
		for earlier := updated(first); earlier != nil; earlier = updated(first) {
			first = earlier
		}
		if at := slices.Index(branch.Graph.Parameters(), first); at >= 0 {
			return 1 + at
		}
	}
	return -1
}

// updated returns the node that n starts from a copy of, if there is one.
func updated(n *graph.Node) *graph.Node {
	at := -1
	switch {
	case n.Kind == graph.KindScatter:
		at = 0
	case n.Kind != graph.KindResult:
	case n.Args[0].Kind == graph.KindWhile:
		n, at = n.Args[0], n.Axes[0]
	case n.Args[0].Kind == graph.KindIf:
		n, at = n.Args[0], carried(n.Args[0], n.Axes[0])
	}
	if at < 0 {
		return nil
	}
	return rewrite.Unshaped(n.Args[at])
}

// initialise copies a node into a value that a later group updates.
func (f *fuser) initialise(v *plan.Value, from *graph.Node) {
	if v.Size > 0 {
		pin(f.readers[f.values[rewrite.Unshaped(from).ID()]]) // so that the update can be made in place
		f.add(member{node: from, into: v, copied: true})
	}
}

func (f *fuser) placeScatter(n *graph.Node) {
	f.initialise(f.values[n.ID()], n.Args[0])
	pin(f.writers[f.values[n.ID()]])
	f.add(member{node: n, into: f.values[n.ID()], part: n.Args[2]})
}

// readsOperand reports whether a scatter's loop reads the tensor that it would
// rather update in place, as it is larger than the updates.
func (f *fuser) readsOperand(n *graph.Node, l *plan.Loop) bool {
	if n.Args[2].Shape.Size() > n.Shape.Size() {
		return false
	}
	operand := f.values[rewrite.Unshaped(n.Args[0]).ID()]
	for _, t := range l.Reads() {
		if t.From.Value == operand {
			return true
		}
	}
	return false
}

// placeBarrier starts a group with a copy of the operand, which its readers may then join.
func (f *fuser) placeBarrier(n *graph.Node) {
	m := member{node: rewrite.Unshaped(n.Args[0]), into: f.values[n.ID()], copied: true, barrier: n, copies: len(f.copies)}
	l, _ := f.resolve([]member{m})
	g := f.start(m, l, barred)
	for _, arg := range n.Args[1:] {
		g.After = append(g.After, f.values[rewrite.Unshaped(arg).ID()])
		f.needs(g, g.After[len(g.After)-1])
	}
}

// windows returns a gather's or a scatter's access to x, and the read of the
// window's number. moved is the node that has an element at each point.
func (r *resolver) windows(n, moved *graph.Node, at layouts.Strided, x *plan.Value) (plan.Access, *plan.Term) {
	first, within := make([]int, moved.Shape.Rank()), append([]int{0}, n.View.Strides[1:]...)
	numbers, offset, step := rewrite.Numbers(n.Args[1])
	first[0] = step
	number := r.index(numbers, r.through(at, moved, layouts.Strided{Offset: offset, Strides: first}))
	inWindow := r.through(at, moved, layouts.Strided{Offset: n.View.Offset, Strides: within})
	return plan.Access{Value: x, Strided: inWindow, Windows: n.Windows, Step: n.View.Strides[0]}, number
}
