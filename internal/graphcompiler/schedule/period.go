package schedule

import (
	"encoding/binary"
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/fields"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// This file writes out the decoding of a product in groups over a period of its depth.
// With the place of each code known, all shifts are constants and all loads are of words.

// maxPeriod is the most depths in a period: the largest block of any format. If each depth is a row
// of its own in memory, so many would fight for the sets of the caches.
const maxPeriod, mostRows = 256, 32

// choosePeriod makes the last axes a period. An even number of blocks is likelier to be whole words.
func (p *product) choosePeriod() {
	l := p.loop
	depths := maxPeriod
	if l.Dot.Groups.InRows {
		depths = mostRows
	}
	axis, room := len(l.Space)-1, max(depths/l.Dot.Words.Depths(), l.Dot.Groups.Size)
	for ; axis > l.Kept && l.Space[axis] <= room; axis-- {
		room /= l.Space[axis]
	}
	inner := 1
	for part := 2; part <= room; part++ {
		if l.Space[axis]%part == 0 && (part%2 == 0 || inner%2 != 0) {
			inner = part
		}
	}
	if inner > 1 {
		l.Cut(layouts.Cut{Axis: axis, Inner: inner})
	}
	l.Dot.Groups.Period = axis + 1
}

// isTable reports whether t reads integers, such as shifts, that are known for each place in a period.
func (p *product) isTable(t *plan.Term) bool {
	return t.Kind == plan.Read && t.From.Value.Level == plan.Constant && !t.DType.Is(layouts.Float) &&
		len(t.From.Varying(p.loop.Space, 0, p.loop.Dot.Groups.Period)) == 0
}

// alignment returns the fewest steps along an axis of the period after which the code
// that decodes the right operand is the same again, or else the axis's extent.
func (p *product) alignment(axis int) int {
	extent, steps := p.loop.Space[axis], 1
	for _, t := range p.loop.Dot.Right.All() {
		r := p.recordOf(t)
		switch {
		case t.From.Strides == nil || t.From.Strides[axis] == 0:
		case p.isTable(t):
			return extent
		case r != nil:
			q := r.holding(t.From.Strided, p.loop.Space, p.loop.Dot.Groups.Period)
			if q == nil {
				return extent
			}
			steps = max(steps, q.each/ints.GCD(q.each, t.From.Strides[axis]/r.apart))
		}
	}
	if extent%steps != 0 {
		return extent
	}
	return steps
}

func (p *product) recordOf(t *plan.Term) *record {
	if i := slices.IndexFunc(p.records, func(r *record) bool { return slices.Contains(r.reads, t) }); i >= 0 {
		return p.records[i]
	}
	return nil
}

// writeOut replaces the right operand by a Choice, and each right factor by an
// Entry. It returns the axes along which the depth loop must be unrolled.
func (p *product) writeOut() (unrolled []int) {
	l, g := p.loop, p.loop.Dot.Groups
	p.choosePeriod()
	p.divideRecords()
	for axis := len(l.Space) - 1; axis >= g.Period; axis-- {
		if steps := p.alignment(axis); steps > 1 && steps < l.Space[axis] {
			l.Cut(layouts.Cut{Axis: axis, Inner: steps})
		}
	}
	p.divideRecords()
	var groups []int
	for axis := g.Period; axis < len(l.Space); axis++ {
		if p.alignment(axis) > 1 {
			unrolled = append(unrolled, axis)
		}
		if axis < l.GroupAxis() {
			groups = append(groups, axis)
		}
	}
	places := l.Dot.RightTerms()
	l.Replace(places[0], p.choice(*places[0], unrolled))
	for _, place := range places[1:] {
		if (*place).Kind != plan.Scalar {
			all := p.choice(*place, groups)
			l.Replace(place, &plan.Term{Kind: plan.Entry, DType: all.DType, Args: []*plan.Term{all}, From: all.From})
		}
	}
	return unrolled
}

func (p *product) divideRecords() {
	p.records = p.findRecords()
	for _, r := range p.records {
		p.divide(r)
	}
}

// choice returns t as a choice among its forms at each point of some axes.
func (p *product) choice(t *plan.Term, axes []int) *plan.Term {
	space := p.loop.Space
	c, count := &plan.Term{Kind: plan.Choice, DType: t.DType}, 1
	c.From.Strides = make([]int, len(space))
	for _, a := range slices.Backward(axes) {
		c.From.Strides[a], count = count, count*space[a]
	}
	for i := range count {
		c.Args = append(c.Args, fields.Simplify(t, p.lanes, func(read *plan.Term) (*plan.Term, int) {
			at := layouts.Strided{Offset: read.From.Offset, Strides: slices.Clone(read.From.Strides)}
			for _, a := range axes {
				at.Offset, at.Strides[a] = at.Offset+i/c.From.Strides[a]%space[a]*at.Strides[a], 0
			}
			return p.source(read, at)
		}))
	}
	return c
}

// source returns the term that holds what a read would bring from elsewhere, and its first bit.
func (p *product) source(read *plan.Term, at layouts.Strided) (*plan.Term, int) {
	if p.isTable(read) {
		var bits [8]byte
		size := read.DType.Size()
		copy(bits[:size], read.From.Value.Literal.Bytes()[at.Offset*size:])
		return &plan.Term{Kind: plan.Scalar, DType: read.DType, Bits: binary.LittleEndian.Uint64(bits[:])}, 0
	}
	if r, period := p.recordOf(read), p.loop.Dot.Groups.Period; r != nil {
		if q := r.holding(at, p.loop.Space, period); q != nil {
			return r.entry(q, at, period)
		}
	}
	moved := *read
	moved.From.Strided = at
	return &moved, 0
}
