package schedule

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/layouts"
)

// This file is what may be changed in a proposed schedule. The names of the choices are part
// of a stored format. None changes a layout, so packed weights and the arena stay as they are.

// Adjust returns a group's schedule as a chooser changes it, and the choices made. It leaves the group alone.
func Adjust(g *plan.Group, d target.Description, choose Chooser) (plan.Schedule, []Choice, error) {
	const mostScratch = 256 << 20
	trial := *g
	a := &adjuster{scheduler: scheduler{Description: d, threads: 1, lanes: d.Lanes(g.Widest())}, Group: &trial, chooser: choose}
	s := &trial.Schedule
	s.Chunks, s.Tiles = slices.Clone(s.Chunks), slices.Clone(s.Tiles)
	for i := range s.Tiles {
		s.Tiles[i].Sizes, s.Tiles[i].Matmul.Block = slices.Clone(s.Tiles[i].Sizes), slices.Clone(s.Tiles[i].Matmul.Block)
	}
	a.adjust()
	if !a.changed {
		return g.Schedule, a.choices, a.err
	}
	s.Cycles = int(float64(s.Cycles) * float64(layouts.Product(s.Chunks)*trial.Bands()) / float64(layouts.Product(g.Schedule.Chunks)*g.Bands()))
	if bytes := scratch(&trial); a.err == nil && bytes > max(scratch(g), mostScratch) {
		a.err = fmt.Errorf("a task would need about %d MiB of scratch memory, and may have %d; take smaller chunks", bytes>>20, mostScratch>>20)
	}
	return *s, a.choices, a.err
}

// scratch returns about how many bytes a task keeps for itself.
func scratch(g *plan.Group) int {
	bytes := plan.LoadOf(g.Loops).Passed / layouts.Product(g.Loops[0].Space[:g.Outer]) * layouts.Product(g.Schedule.Chunks)
	for i, l := range g.Loops {
		if mm := g.Schedule.Tiles[i].Matmul; l.Dot != nil {
			m, n, _ := l.Axes()
			bytes += (mm.Depth*l.InnerDepth() + mm.Block[m]) * mm.Block[n] * l.Dot.Sum().Size()
		}
	}
	return bytes
}

type adjuster struct {
	scheduler
	*plan.Group
	chooser Chooser
	prefix  string // of the names of the current loop's choices
	choices []Choice
	changed bool
	err     error
}

// choose offers a choice. The cost model's value is legal as it stands, until an earlier one has changed.
func (a *adjuster) choose(name string, value *int, legal domain) (changed bool) {
	before, c := *value, Choice{a.prefix + name, *value, legal}
	if a.changed {
		c.Value = legal.fit(c.Value)
	}
	switch wish := a.chooser(c); {
	case wish == c.Value || legal.has(wish):
		c.Value = wish
	case a.err != nil:
	case legal.keeps == nil && legal.rule != "":
		a.err = fmt.Errorf("%s=%d is illegal: it must be %d, as %s", c.Name, wish, legal.least, legal.rule)
	case wish < legal.least || wish > legal.most:
		a.err = fmt.Errorf("%s=%d is illegal: it must be from %d to %d", c.Name, wish, legal.fit(legal.least), legal.fit(legal.most))
	default:
		a.err = fmt.Errorf("%s=%d is illegal: it must be %s, such as %d", c.Name, wish, legal.rule, legal.fit(wish))
	}
	*value, a.choices, a.changed = c.Value, append(a.choices, c), a.changed || c.Value != before
	return c.Value != before
}

func (a *adjuster) toggle(name string, on bool) bool {
	value := 0
	if on {
		value = 1
	}
	a.choose(name, &value, offOrOn)
	return value == 1
}

func (a *adjuster) adjust() {
	switch l, t := a.Loops[0], &a.Schedule.Tiles[0]; {
	case l.Scatters():
		a.scattered(l, t)
	case l.Segments != nil:
		a.segmented(l, t)
	default:
		a.eachLoop(a.registerTile)
		a.chunks()
		a.eachLoop(a.blocks)
		a.eachLoop(a.skips)
		a.overlapped()
	}
}

func (a *adjuster) eachLoop(adjust func(*plan.Loop, *plan.Tiles)) {
	for i, l := range a.Loops {
		if len(a.Loops) > 1 {
			a.prefix = strconv.Itoa(i) + "."
		}
		adjust(l, &a.Schedule.Tiles[i])
	}
	a.prefix = ""
}

func (a *adjuster) registerTile(l *plan.Loop, t *plan.Tiles) {
	if l.Dot != nil {
		a.productTile(l, t)
	} else {
		a.nestTile(l, t)
	}
}

// nestTile bounds the vectors of a step, as each has its own code.
func (a *adjuster) nestTile(l *plan.Loop, t *plan.Tiles) {
	const mostVectors, mostInstructions, longest = 128, 2048, 16
	lanes := domain{0, len(l.Space) - 1, func(axis int) bool { return keepsOrder(l, axis) }, "an axis whose points may be taken out of order"}
	if lane := t.Lane; len(l.Space) > 1 && a.choose("lane", &lane, lanes) {
		*t = a.tilesAlong(l, lane)
	}
	room := max(min(mostInstructions/l.Cost(), mostVectors), 2)
	if t.Across >= 0 {
		room = max(room/a.lanes, 1)
	}
	least := 1
	if t.Lane >= l.Kept {
		least = a.lanes
	}
	a.choose("tile"+strconv.Itoa(t.Lane), &t.Sizes[t.Lane], powersOfTwo(least, min(room, longest)*a.lanes))
	room /= ints.CeilDiv(min(t.Sizes[t.Lane], l.Space[t.Lane]), a.lanes)
	for axis, extent := range slices.Backward(l.Space) {
		if axis == t.Lane || axis == t.Across || extent == 1 || !keepsOrder(l, axis) {
			continue
		}
		legal := upTo(max(min(room, longest), 1))
		if axis < l.Kept {
			legal = powersOfTwo(1, legal.most)
		}
		a.choose("tile"+strconv.Itoa(axis), &t.Sizes[axis], legal)
		room /= min(t.Sizes[axis], extent)
	}
	if t.Lead > 0 {
		a.choose("lead", &t.Lead, leads)
	}
	if !l.Light() {
		a.choose("strands", &t.Strands, powersOfTwo(1, 4))
	}
}

func (a *adjuster) productTile(l *plan.Loop, t *plan.Tiles) {
	const mostRows, mostVectors, mostUnroll, forOperands = 16, 8, 8, 3
	m, n, k := l.Axes()
	if t.Matmul.TileStep > 0 || isSparse(t) || l.SumsBands() { // these fix the tile
		return
	}
	if l.Dot.Groups == nil {
		packed, unit, name := isPacked(l), a.lanes, "a vector"
		if packed {
			unit, name = t.Matmul.Panel, "a packed panel"
		}
		if a.choose("columns", &t.Sizes[n], steps(mostVectors*a.lanes/unit*unit, unit, name)) && !packed {
			t.Matmul.Panel = t.Sizes[n]
		}
	}
	vectors := ints.CeilDiv(min(t.Sizes[n], l.Space[n]), a.lanes)
	a.choose("rows", &t.Sizes[m], upTo(min((a.Registers-forOperands)/vectors, l.Space[m], mostRows)))
	if l.Dot.Groups == nil && k == len(l.Space)-1 {
		a.choose("unroll", &t.Sizes[k], powersOfTwo(1, mostUnroll))
	}
	t.Matmul.Repack = a.toggle("repack", t.Matmul.Repack)
}

func isPacked(l *plan.Loop) bool {
	return slices.ContainsFunc(l.Reads(), func(r *plan.Term) bool { return r.From.Value.Packing != nil })
}

func isSparse(t *plan.Tiles) bool {
	return t.Matmul.Main != nil && t.Matmul.Main.From.Value.Packing != nil && t.Matmul.Main.From.Value.Packing.Sparse != nil
}

// chunks keeps to whole tiles of every loop, or to equal parts, as only the end of an axis has code for a rest.
func (a *adjuster) chunks() {
	for axis, extent := range a.Loops[0].Space[:a.Outer] {
		step, panels := 1, false
		for i, l := range a.Loops {
			size := a.Schedule.Tiles[i].Sizes[axis]
			step, panels = ints.LCM(step, size), panels || l.Dot != nil && axis == l.Kept-1
		}
		legal := steps(extent, step, "the tile")
		if !panels && step > 1 {
			legal.keeps = func(n int) bool { return n%step == 0 || extent%n == 0 }
			legal.rule = fmt.Sprintf("a divisor of %d or a multiple of the tile (%d)", extent, step)
		}
		if extent > 1 && (a.Summed() == 0 || axis == a.Outer-1) {
			a.choose("chunk"+strconv.Itoa(axis), &a.Schedule.Chunks[axis], legal)
		}
	}
}

// blocks is how a product walks its chunk, and fetches its right operand.
func (a *adjuster) blocks(l *plan.Loop, t *plan.Tiles) {
	const farthest = 256 // cache lines
	if l.Dot == nil || l.SumsBands() {
		return
	}
	m, n, k := l.Axes()
	mm := &t.Matmul
	if m < a.Outer {
		mm.Block[m] = a.Schedule.Chunks[m]
	}
	if n < a.Outer {
		mm.Block[n] = a.Schedule.Chunks[n]
	} else {
		a.choose("block", &mm.Block[n], steps(l.Space[n], t.Sizes[n], "the columns"))
	}
	if l.Dot.Groups != nil || mm.TileStep > 0 || isSparse(t) {
		return
	}
	if mm.Main != nil {
		prefetches := l.InnerDepth() == 1 && a.toggle("prefetch", mm.Period > 0)
		if mm.Period = 0; prefetches {
			mm.Period = period(l, ints.CeilDiv(mm.Block[m], t.Sizes[m]), t.Sizes[k])
		}
		line := memory.Alignment / mm.Main.From.Value.DType.Size()
		if lines := mm.Ahead / line; a.choose("ahead", &lines, domain{most: farthest}) {
			mm.Ahead = lines * line
		}
	}
	legal := steps(l.Space[k], t.Sizes[k], "the unrolling")
	if mm.Repack || mm.Period > 0 {
		legal = steps(l.Space[k], l.DepthUnit(), "a step of repacking or prefetching")
	}
	a.choose("depth", &mm.Depth, legal)
}

func (a *adjuster) skips(l *plan.Loop, t *plan.Tiles) {
	a.skipZeros(a.Group, l, t, func(way int) int {
		a.choose("skip", &way, domain{most: alwaysSkips})
		return way
	})
}

// overlapped works out afresh what heavy loops prefetch, as that depends on the chunks.
func (a *adjuster) overlapped() {
	if len(a.Loops) == 1 || plan.HasProduct(a.Loops) {
		return
	}
	on := a.toggle("overlap", slices.ContainsFunc(a.Schedule.Tiles, func(t plan.Tiles) bool { return len(t.Ahead) > 0 }))
	for i := range a.Schedule.Tiles {
		a.Schedule.Tiles[i].Ahead = nil
	}
	if on {
		a.overlap(a.Group, a.Schedule)
	}
}

func (a *adjuster) segmented(l *plan.Loop, t *plan.Tiles) {
	a.choose("tile"+strconv.Itoa(t.Lane), &t.Sizes[t.Lane], powersOfTwo(a.lanes, a.Registers/2*a.lanes))
	a.choose("chunk0", &a.Schedule.Chunks[0], upTo(l.Space[0]))
	a.choose("lead", &t.Lead, leads)
}

var leads = domain{most: 1024} // in edges

// scattered offers only what leaves the order of updates alone.
func (a *adjuster) scattered(l *plan.Loop, t *plan.Tiles) {
	const mostOwners = 256
	if a.Schedule.Owners == 0 { // its tasks run in turn
		return
	}
	if t.Lane > l.EdgeAxis() {
		a.choose("chunk"+strconv.Itoa(t.Lane), &a.Schedule.Chunks[t.Lane], steps(l.Space[t.Lane], t.Sizes[t.Lane], "the tile"))
	}
	a.choose("owners", &a.Schedule.Owners, upTo(max(min(l.Stores[0].To.Windows, mostOwners), 1)))
	if t.Lane >= l.EdgeAxis() {
		a.choose("lead", &t.Lead, leads)
	}
}
