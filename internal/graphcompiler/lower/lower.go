// Package lower turns one scheduled group of a plan into a kernel in loop IR.
package lower

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/tile"
	"github.com/kiln/kiln/layouts"
)

// kernel is the state of one lowering.
type kernel struct {
	*ir.Builder
	group     *plan.Group
	buffers   map[*plan.Value]ir.Buffer
	parts     map[*plan.Value]plan.Part
	arguments []plan.Part
	sparseRow sparseRow
	chunk     []tile.Range // the current task's part of each outer axis
	trusted   bool         // the windows' numbers have been found to be in range
	end       ir.Value     // the number of the current edge's window, if it has been read
	window    ir.Value     // the number of the one that the current product's weights lie in
	owner     ir.Value     // of a scatter's windows, whose task it is
	visible   tile.Range   // and of the axis that its loops skip along
}

// Group returns a group's kernel, and what it takes as buffers. These are only
// the parts that it reaches, so groups that work on different slices share their code.
func Group(g *plan.Group, lanes int) (*ir.Func, []plan.Part) {
	k := &kernel{Builder: ir.NewBuilder(lanes), group: g, parts: g.Parts(), buffers: map[*plan.Value]ir.Buffer{}}
	first, end := k.Tasks()
	k.Loop(k.Times(first, g.Bands()), k.Times(end, g.Bands()), 1, func(task ir.Value) {
		k.chunk = k.locate(task)
		k.findVisible()
		for i := 0; i < len(g.Loops); i++ {
			if l := g.Loops[i]; l.Dot != nil {
				k.product(l, g.Schedule.Tiles[i], task)
				continue
			}
			n := newNest(k, g.Loops[i], g.Schedule.Tiles[i])
			if n.follower = n.findFollower(i + 1); n.follower != nil {
				i++
			}
			n.parallel(0)
		}
	})
	return k.Finish(), k.arguments
}

// locate returns a task's part of each outer axis. The last axis varies fastest,
// except that the tasks of a matrix product which share weights come together, unless its rows are to.
func (k *kernel) locate(task ir.Value) []tile.Range {
	g := k.group
	grid, order := g.Grid(), ints.Below(g.Outer)
	if main := g.Schedule.Tiles[0].Matmul.Main; g.Loops[0].Dot != nil && g.Outer == g.Loops[0].Kept && !g.Schedule.Tiles[0].Matmul.RowsFirst {
		first := g.Outer - 2 // of the axes that share weights
		for main != nil && first > 0 && main.From.Strides[first-1] == 0 {
			first--
		}
		order = slices.Insert(order[:g.Outer-1], first, g.Outer-1)
	}
	if g.Serial() {
		order = g.ChainAxes()
	}
	ranges := make([]tile.Range, g.Outer)
	for _, a := range slices.Backward(order) {
		var position ir.Value
		task, position = k.DivMod(task, grid[a])
		size := g.Schedule.Chunks[a]
		ranges[a] = tile.Chunk(k.Builder, k.Times(position, size), size, g.Loops[0].Space[a])
	}
	k.owner = task
	return ranges
}

// rowLength returns the elements that a value has for each point of the outer axes.
func (k *kernel) rowLength(v *plan.Value) int {
	return v.Size / layouts.Product(k.group.Loops[0].Space[:k.group.Outer])
}

func (k *kernel) buffer(v *plan.Value) ir.Buffer {
	buffer, ok := k.buffers[v]
	switch {
	case ok:
	case v.Level == plan.Band && v.Alias != nil:
		buffer = k.Alias(k.buffer(v.Alias), v.DType)
	case v.Level == plan.Band:
		buffer = k.Scratch(v.DType, k.rowLength(v)*layouts.Product(k.group.Schedule.Chunks))
	default:
		part := k.parts[v]
		buffer = k.Argument(v.DType, part.End-part.First)
		k.arguments = append(k.arguments, part)
	}
	k.buffers[v] = buffer
	return buffer
}

// place is an access as the kernel makes it: the band of a value is smaller than the value.
type place struct {
	buffer  ir.Buffer
	origin  ir.Value
	strides []int
}

func (k *kernel) place(a plan.Access) place {
	switch {
	case a.Window != nil:
		a.Window = nil
		p := k.place(a)
		p.origin = k.Add(p.origin, k.Times(k.window, a.Step))
		return p
	case a.Value == nil:
		return place{origin: k.Int(a.Offset), strides: a.Strides}
	case a.Value.Level != plan.Band: // nothing may depend on where the part starts, as the group's Likeness leaves that out
		return place{k.buffer(a.Value), k.Int(a.Offset - k.parts[a.Value].First), a.Strides}
	}
	p := place{k.buffer(a.Value), k.Int(a.Offset), slices.Clone(a.Strides)}
	for axis, stride := range layouts.RowMajor(k.group.Schedule.Chunks).Strides {
		p.strides[axis] = stride * k.rowLength(a.Value)
		p.origin = k.Sub(p.origin, k.Times(k.chunk[axis].First, p.strides[axis]))
	}
	return p
}

// index returns the element of a place at a position.
func (k *kernel) index(p place, at []ir.Value) ir.Value { return k.Affine(p.origin, at, p.strides) }
