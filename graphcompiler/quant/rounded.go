package quant

import "github.com/kiln/kiln/graphcompiler/graph"

// DotRounded is Dot that first rounds x to Int8, as Int8Rows does, if the sums can then
// be of integers. A row has one scale if w's do not vary along the axis, and else one for each block.
func DotRounded(x *graph.Node, w Matrix, axis int) *graph.Node {
	if bad := w.checkDepth(axis); bad != nil {
		return bad
	}
	group := 0
	for _, g := range []Grid{w.Scale, w.Zero} {
		if g.varies(w.dims(), axis) {
			group = g.Block[axis]
		}
	}
	if w.Format != nil {
		group = Group
	}
	inGroups := group > 0 && (axis == 1 || w.Format == nil) && group%(Group/2) == 0 && w.dims()[axis]%group == 0
	if w.Levels != nil || w.Format != nil && w.Format.Levels != nil || group > 0 && !inGroups {
		return Dot(x, w, axis)
	}
	return Dot(Int8Rows(x, group).Values(), w, axis)
}
