package lower

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/vmath"
)

// philoxBlock is how many words Philox makes together.
const philoxBlock = 4

// A draw is a block of words for each pair of lanes, from a position in a term's stream.
type draw struct {
	term  *plan.Term
	first ir.Value
}

// philox returns random words. If the lanes take consecutive ones, a draw serves two vectors of the step.
func (p *point) philox(t *plan.Term) ir.Value {
	lanes, offset, position := p.Lanes(), p.offsets[p.lane], p.index(p.place(t.From), p.at)
	start := p.Plus(position, -offset)
	switch stride := t.From.Strides[p.lane]; {
	case stride == 1 && p.startsBlocks(t):
		return p.drawn(t, start, offset)
	case stride == 1 && lanes >= philoxBlock:
		block, rest := p.DivMod(start, philoxBlock)
		start = p.Times(block, philoxBlock)
		return p.Lookup([]ir.Value{p.drawn(t, start, offset), p.drawn(t, start, offset+lanes)}, p.Add(p.Splat(ir.U32, rest), p.Ramp(ir.U32, 1)))
	default:
		at := p.Add(p.Splat(ir.U32, position), p.Ramp(ir.U32, stride))
		return p.Permute(p.evenWords(t, at), p.evenWords(t, p.Swap(at, 1)), func(lane int) int { return lane%2*lanes + lane&^1 })
	}
}

// drawn returns the words that lie some whole vectors after the start of a block.
func (p *point) drawn(t *plan.Term, start ir.Value, offset int) ir.Value {
	lanes := p.Lanes()
	skipped := offset % (2 * lanes)
	key := draw{t, p.Plus(start, offset-skipped)}
	w, drawn := p.draws[key]
	if !drawn {
		w = p.blocks(t, p.Add(p.Splat(ir.U32, key.first), p.Ramp(ir.U32, philoxBlock/2)))
		p.draws[key] = w
	}
	woven := func(even, odd ir.Value) ir.Value {
		return p.Permute(even, odd, func(lane int) int { return lane%2*lanes + (skipped+lane)/philoxBlock*2 })
	}
	return p.Select(p.LaneMask(func(lane int) bool { return (skipped+lane)%philoxBlock < 2 }), woven(w[0], w[1]), woven(w[2], w[3]))
}

// blocks returns, in the even lanes, the blocks that hold some positions.
func (p *point) blocks(t *plan.Term, at ir.Value) [philoxBlock]ir.Value {
	var state []ir.Value
	for _, arg := range t.Args {
		state = append(state, p.value(arg))
	}
	return vmath.Philox(p.Builder, state, p.ShiftRight(at, p.Bits(ir.U32, 2)))
}

// evenWords returns, in the even lanes, the words at some positions.
func (p *point) evenWords(t *plan.Term, at ir.Value) ir.Value {
	has := func(bit uint64) ir.Value { return p.NotEqual(p.And(at, p.Bits(ir.U32, bit)), p.Bits(ir.U32, 0)) }
	w := p.blocks(t, at)
	return p.Select(has(2), p.Select(has(1), w[3], w[2]), p.Select(has(1), w[1], w[0]))
}

// startsBlocks reports whether every step of a term's loop starts where a block does.
func (p *point) startsBlocks(t *plan.Term) bool {
	g := p.group
	i := slices.IndexFunc(g.Loops, func(l *plan.Loop) bool { return slices.Contains(l.Terms(), t) })
	l := g.Loops[i]
	moves := []int{t.From.Offset, g.Schedule.Tiles[i].Sizes[p.lane]}
	for axis, stride := range t.From.Strides {
		if axis != p.lane && l.Space[axis] > 1 {
			moves = append(moves, stride)
		} else if axis == p.lane && axis < g.Outer && g.Schedule.Chunks[axis] < l.Space[axis] {
			moves = append(moves, g.Schedule.Chunks[axis])
		}
	}
	return !l.Scatters() && l.Segments == nil && !slices.ContainsFunc(moves, func(n int) bool { return n%philoxBlock != 0 })
}
