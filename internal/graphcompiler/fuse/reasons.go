package fuse

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
)

// This file is what fusion tells people of its decisions. Each reason follows the name of a node.

// A Listener hears why a group computes a node.
type Listener func(n *graph.Node, g *plan.Group, reason string)

const (
	asEpilogue = "joins the dot's epilogue, and takes its results from the accumulators"
	onTotals   = "joins the segmented reduction's epilogue, and takes its totals from the accumulators"
	inLoop     = "joins the loop before it, and takes its operands from registers"
	inBand     = "follows in a loop of its own, and takes its operands from the task's band of rows"
	asSibling  = "joins a group that reads the same operand, which is then read once"

	unfused    = "starts a group, as fusion is off"
	traverses  = "starts a group, as a scatter or a segmented reduction has tasks of its own"
	barred     = "starts a group, as nothing is fused across a barrier"
	filling    = "starts a group, as this padding would spoil the bands of the rest"
	noSource   = "starts a group, as no kernel writes its main operands, and none that reads them would gain by it"
	closed     = "starts a group, as the one that it might join is a call, a scatter or a fill"
	noEpilogue = "starts a group, as a segmented reduction takes only an elementwise epilogue, and only a light one if its slices are narrow"
	tooEarly   = "starts a group, as the one that it might join must run before another of its operands is ready"
	otherLanes = "starts a group, as the one that it might join has elements of another width, and so another number of lanes"
	ownBounds  = "starts a group, as the range that its mask leaves must be known before the kernel begins"
	outgrowing = "starts a group, as its results are far larger than its operands, and need the room in a band"
	tooLarge   = "starts a group, as the kernel that it might join would grow too large"
	ownKernel  = "starts a group, as it is worth a call of its own, and has little memory in common with the one that it might join"
	otherRows  = "starts a group, as it does not keep to the rows of the one that it might join"
	unevenRows = "starts a group, as shared rows would be too few for the threads, or too long for the cache"
	shortBands = "starts a group, as bands that suit the cache and the threads would be too short to pay for reading all weights in each"
)

// because notes the reason for the outcome of an attempt to join, and returns that outcome.
func (f *fuser) because(reason string, joined bool) bool {
	f.reason = reason
	return joined
}

func (f *fuser) tell(m member, g *group, reason string) {
	if f.Listener != nil {
		f.Listener(m.node, g.Group, reason)
	}
}

// admits reports whether a group is open to a member at all.
func (f *fuser) admits(g *group, m member, alone *plan.Loop, early bool) bool {
	switch {
	case g.beside != nil || len(g.Loops) == 0 || g.Loops[0].Scatters():
		return f.because(closed, false)
	case early && (g.pinned || m.copied):
		return f.because(tooEarly, false)
	case alone.Widest() != g.Loops[0].Widest():
		return f.because(otherLanes, false)
	}
	return f.because(ownBounds, !f.boundsFrom(g, alone))
}
