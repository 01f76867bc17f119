package fuse

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/graphcompiler/rewrite"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// A role says which part of a matrix product an axis belongs to.
type role uint8

const (
	batchRole role = iota
	rowRole
	columnRole
	depthRole
	inGroupRole // a part of the depth along which the factors of a dot in groups repeat
)

const (
	maxProductAxes = 12
	// So many rows and columns fill a tile well.
	enoughRows, enoughColumns = 6, 32
)

// mayCut reports whether an axis of the loop's space may be cut. The template
// wants long rows and columns, so only the batch is cut freely, and the rows if
// plenty stay together. The others are cut to spare an operand a copy that is
// larger than what it comes from.
func (r *resolver) mayCut(c layouts.Cut, n *graph.Node) bool {
	switch {
	case r.roles == nil || r.roles[c.Axis] == batchRole:
		return true
	case len(r.roles) >= maxProductAxes || r.loop.Segments != nil:
		return false
	}
	short := 2 * fewRows
	if n.Kind == graph.KindDot && n.Args[1].Shape.Bytes() <= r.Cache/4 { // the weights stay in cache from one line to the next
		short = fewRows
	}
	return r.operandGrows || r.roles[c.Axis] == rowRole && (c.Inner >= 2*tallBand || c.Inner >= short && (n.Shape.Dims[0] > 1 || r.current.sharesRows()))
}

// walk returns the map that visits, in order, a tensor with the axes of some roles.
func (r *resolver) walk(roles ...role) layouts.Strided {
	strides, size := make([]int, len(r.roles)), 1
	for _, wanted := range slices.Backward(roles) {
		for a, has := range slices.Backward(r.roles) {
			if has == wanted {
				strides[a], size = size, size*r.loop.Space[a]
			}
		}
	}
	return layouts.Strided{Strides: strides}
}

func (r *resolver) dot(n *graph.Node) *plan.Term {
	// The right operand has reads of its own, which the schedule may point at packed copies.
	y := rewrite.Source(n.Args[1])
	right := r.operand(n.Args[1], n.Words, batchRole, depthRole, columnRole)
	streamed := y.Kind == graph.KindParameter && n.Shape.Dims[1] <= plan.StreamRows && r.cut.Inner > 0 && r.roles[r.cut.Axis] == depthRole
	r.operandGrows = r.obstacle != nil && (r.computes(y) || streamed) // a copy would take longer than such a product
	if !r.failed {
		r.readPicked(n, right)
	}
	r.leaves = r.leaves[:0]
	if !r.failed && n.Group() == 0 && right.Op == graph.OpConvert && right.Args[0].Kind == plan.Read && right.Args[0].DType != layouts.Bool &&
		right.Args[0].DType.Size() <= right.DType.Size() { // a wider one needs fewer lanes, which only a term shows
		right = &plan.Term{Kind: plan.Read, DType: right.DType, From: right.Args[0].From}
	}
	r.loop.Dot = &plan.Dot{Left: r.operand(n.Args[0], n.Words, batchRole, rowRole, depthRole), Right: right, Words: n.Words,
		Round: r.rounds[n.Args[1]], Zeros: rewrite.OftenZero(n.Args[0])}
	if failed := r.failed; n.Group() > 0 {
		r.loop.Dot.Groups = r.groups(n)
		r.operandGrows = r.operandGrows || r.failed && !failed
	}
	r.operandGrows = r.operandGrows || r.obstacle != nil && rewrite.Overlaps(r.obstacle)
	r.domain = r.walk(batchRole, rowRole, columnRole)
	return &plan.Term{Kind: plan.Product, DType: n.Shape.DType}
}

// operand returns a dot's operand, whose axes have some roles, as a number or as a word.
func (r *resolver) operand(n *graph.Node, words layouts.Words, roles ...role) *plan.Term {
	at := r.walk(roles...)
	if !words.Valid() {
		return r.term(n, at)
	}
	depth := slices.Index(roles, depthRole)
	for a, has := range r.roles {
		if slices.Index(roles, has) <= depth {
			at.Strides[a] *= words.Depths()
		}
	}
	word := &plan.Term{Kind: plan.Word, DType: layouts.Uint32}
	for range words.Depths() {
		word.Args = append(word.Args, r.term(n, at))
		at = layouts.Strided{Offset: at.Offset + layouts.Product(n.Shape.Dims[depth+1:]), Strides: at.Strides}
	}
	return word
}

// productOrder returns the axes as a plan.Dot has them, and how many are kept.
// If the rows or the columns have been cut, all of their axes but one join the batch.
func (r *resolver) productOrder() (order []int, kept int) {
	m, n, kept := r.innermost(rowRole, enoughRows), r.innermost(columnRole, enoughColumns), slices.Index(r.roles, depthRole)
	for a, extent := range r.loop.Space[:kept] {
		if a != m && a != n && extent > 1 {
			order = append(order, a)
		}
	}
	order = append(order, m, n)
	for a := kept; a < len(r.roles); a++ {
		order = append(order, a)
	}
	return order, len(order) - (len(r.roles) - kept)
}

// innermost returns the last axis of a role that has enough points, or else its longest.
func (r *resolver) innermost(wanted role, enough int) int {
	best := -1
	for a, has := range slices.Backward(r.roles) {
		if has == wanted && (best < 0 || r.loop.Space[best] < min(r.loop.Space[a], enough)) {
			best = a
		}
	}
	return best
}

// wasteful reports whether cutting the rows or the columns of a product, whose
// result has these dimensions, has left it slower than a copy would make it.
func wasteful(l *plan.Loop, dims []int) bool {
	const lanes, shortLine, wide = 16, 12, 128
	m, n, _ := l.Axes()
	idleLanes := l.Space[n] < dims[2] && 10*l.Space[n] < 7*ints.RoundUp(l.Space[n], lanes)
	waitsForWeights := l.Space[m] < min(dims[1], shortLine) && l.Space[n] >= wide
	return idleLanes || waitsForWeights
}
