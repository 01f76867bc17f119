package lower

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/tile"
)

// part returns what the current task covers of an axis of a loop's space.
func (k *kernel) part(l *plan.Loop, axis int) tile.Range {
	switch {
	case axis < k.group.Outer:
		return k.chunk[axis]
	case l.Skip.Along(axis):
		first, _ := k.DivMod(k.visible.First, l.Skip.Unit)
		end, _ := k.DivMod(k.visible.End, l.Skip.Unit)
		return tile.Range{First: first, End: end, Extent: l.Space[axis]}
	}
	return tile.Whole(k.Builder, l.Space[axis])
}

// findVisible sets the range that holds all the bounds of the task's rows. Whatever those
// are, it lies inside the axis, is not empty, and is made of whole steps of every loop.
func (k *kernel) findVisible() {
	length, unit := 0, 1
	for i, l := range k.group.Loops {
		if skip := l.Skip; skip.Unit > 0 {
			length, unit = l.Space[skip.Axis]*skip.Unit, ints.LCM(unit, k.group.Schedule.Tiles[i].Sizes[skip.Axis]*skip.Unit)
			if l.Dot != nil {
				unit = ints.LCM(unit, l.DepthUnit()*skip.Unit)
			}
		}
	}
	if length == 0 {
		return
	}
	ends := []ir.Value{k.Int(length - 1), k.Int(0)}
	var seen []*plan.Value
	for _, l := range k.group.Loops {
		for _, b := range l.Bounds {
			if v := b.End.From.Value; v == nil || !slices.Contains(seen, v) {
				ends, seen = k.widen(l, b, nil, ends), append(seen, v)
			}
		}
	}
	first, _ := k.DivMod(k.PickGreater(ends[0], k.Int(0)), unit)
	end, _ := k.DivMod(k.PickLess(k.Plus(ends[1], unit-1), k.Int(length+unit-1)), unit)
	end = k.PickGreater(end, k.Plus(first, 1))
	k.visible = tile.Range{First: k.Times(first, unit), End: k.PickLess(k.Times(end, unit), k.Int(length)), Extent: length}
}

// widen takes a bound into a first and an end, at the task's points that start with at.
func (k *kernel) widen(l *plan.Loop, b plan.Bound, at, ends []ir.Value) []ir.Value {
	axis := len(at)
	if axis == len(l.Space) {
		read := func(t *plan.Term) ir.Value {
			if t.Kind == plan.Scalar {
				return k.Int(int(int32(t.Bits)))
			}
			from := k.place(t.From)
			return k.LoadIndex(from.buffer, k.index(from, at))
		}
		return []ir.Value{k.PickLess(ends[0], read(b.First)), k.PickGreater(ends[1], read(b.End))}
	}
	varies := func(t *plan.Term) bool { return t.Kind == plan.Read && t.From.Strides[axis] != 0 }
	if !varies(b.First) && !varies(b.End) {
		return k.widen(l, b, append(at, k.Int(0)), ends)
	}
	part := k.part(l, axis)
	return k.For(part.First, part.End, 1, ends, func(i ir.Value, ends []ir.Value) []ir.Value { return k.widen(l, b, append(at, i), ends) })
}
