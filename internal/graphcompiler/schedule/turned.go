package schedule

import "github.com/kiln/kiln/internal/graphcompiler/plan"

// hasTurnedLeft reports whether the left operand lies along its rows, as in the gradient of weights.
func (p *product) hasTurnedLeft() bool {
	m, _, _ := p.loop.Axes()
	left := p.loop.Dot.Left
	return left.Kind == plan.Read && left.From.Strides[m] == 1
}

// suitTurnedLeft makes blocks shallower and wider for such an operand. Each depth is then a cache line of its
// own, far from the last, so the hardware does not prefetch it, and few such lines fit the cache together.
func (p *product) suitTurnedLeft() {
	const shallow, ahead = 128, 128 // depths, and bytes
	depth := 2 * shallow
	if !p.hasTurnedLeft() || p.loop.Dot.Groups != nil || p.loop.InnerDepth() > 1 || p.k <= depth || p.m*p.size <= 2*ahead {
		return
	}
	if p.AheadLeft = ahead / p.size; p.m*p.k*p.size > p.L2*p.threads {
		depth, p.Repack = shallow, p.Repack || p.Main != nil && p.Main.From.Value.Packing == nil && p.n > p.Panel
	}
	if depth = evenly(p.k, depth, p.loop.DepthUnit()); depth < p.Depth {
		p.Depth, p.chunkN = depth, evenly(p.n, p.L2/4/p.size/depth, p.columns)
		p.chunkM = evenly(p.m, p.L2/4/p.size/p.chunkN, p.rows)
	}
}
