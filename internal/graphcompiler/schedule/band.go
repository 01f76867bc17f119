package schedule

import (
	"math"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/microkernels/tile"
	"github.com/kiln/kiln/layouts"
)

// bandPoints is how many points a task covers, in all its loops, if it can: few
// enough for the band to stay in L1, and enough to hide the task's set-up.
const bandPoints = 1 << 12

// band schedules a group of loops.
func (s scheduler) band(g *plan.Group) plan.Schedule {
	outer := g.Loops[0].Space[:g.Outer]
	result := plan.Schedule{Chunks: slices.Repeat([]int{1}, g.Outer)}
	rowPoints, rowCycles := 0, 0.0
	for _, l := range g.Loops {
		tiles, cost := s.tiles(l)
		result.Tiles = append(result.Tiles, tiles)
		rowPoints += layouts.Product(l.Space[g.Outer:])
		rowCycles += float64(layouts.Product(l.Space[g.Outer:])) * cost / 2
	}
	// Loops that carry weight get the tiles that they want. The others make do.
	for i, l := range g.Loops {
		if 8*layouts.Product(l.Space[g.Outer:]) >= rowPoints/len(g.Loops) {
			for a := range outer {
				result.Chunks[a] = max(result.Chunks[a], result.Tiles[i].Sizes[a])
			}
		}
	}
	points := bandPoints
	if len(g.Loops) > 1 && 4*layouts.Product(outer)*rowPoints > s.L2*s.threads { // longer runs from memory outweigh L1
		points *= 2
	}
	for a, extent := range slices.Backward(outer) {
		for result.Chunks[a] < extent && covered(outer, result.Chunks)*rowPoints*2 <= points {
			result.Chunks[a] *= 2
		}
		for _, tiles := range result.Tiles {
			tiles.Sizes[a] = min(tiles.Sizes[a], result.Chunks[a])
		}
		result.Chunks[a] = min(result.Chunks[a], extent)
	}
	for i, l := range g.Loops {
		fitTiles(l, result.Tiles[i], result.Chunks)
	}
	s.overlap(g, result)
	result.Cycles = int(rowCycles*float64(layouts.Product(result.Chunks))) + 16
	return result
}

// covered returns the points of a space that chunks hold.
func covered(space, chunks []int) int {
	points := 1
	for a, chunk := range chunks {
		points *= min(chunk, space[a])
	}
	return points
}

// fitTiles shrinks a loop's tiles until they divide the chunks, as only the end of an axis has code for a rest.
func fitTiles(l *plan.Loop, t plan.Tiles, chunks []int) {
	for a, chunk := range chunks {
		if l.Space[a]%chunk != 0 {
			t.Sizes[a] = ints.GCD(t.Sizes[a], chunk)
		}
	}
}

// tiles returns the tiles for a loop, and the instructions that they take for each point.
func (s scheduler) tiles(l *plan.Loop) (plan.Tiles, float64) {
	cheapest, best := 0, math.Inf(1)
	for lane := range l.Space {
		if _, cost := s.laneCost(l, lane); cost <= best && keepsOrder(l, lane) {
			cheapest, best = lane, cost
		}
	}
	return s.tilesAlong(l, cheapest), best
}

// tilesAlong returns a loop's tiles, with its vectors along an axis.
func (s scheduler) tilesAlong(l *plan.Loop, lane int) plan.Tiles {
	t := plan.Tiles{Sizes: slices.Repeat([]int{1}, len(l.Space)), Lane: lane}
	t.Across, _ = s.laneCost(l, lane)
	reductions := 0
	for _, store := range l.Stores {
		if store.Combiner != 0 {
			reductions++
		}
	}
	if t.Strands = s.strands(l); t.Strands > 1 && l.Cost() <= s.Registers && lane >= l.Kept && l.Space[lane] >= 4*s.lanes {
		t.Strands = s.Registers / 8 // a sum's chain is longer still
	}
	vectors := max(min(floorPow2(32/l.Cost()), 4), t.Strands)
	switch {
	case t.Across >= 0:
		t.Sizes[t.Across], vectors = s.lanes, 1
	case l.Scatters():
		if store := l.Stores[0]; store.Number.From.Strides[t.Lane] != 0 || store.To.Strides[t.Lane] != 1 {
			vectors = 1
		}
	case reductions > 0 && t.Lane < l.Kept && s.slide(l, &t):
		vectors = 1
	case reductions > 0 && t.Lane < l.Kept:
		vectors = min(max(floorPow2(64/l.Cost()), t.Strands), floorPow2(s.Registers/4/reductions))
		if sharesVectors(l, lane) && reductions == 1 {
			vectors = s.Registers / 8
			s.spread(l, &t, s.Registers/2, min(vectors, ints.CeilDiv(l.Space[lane], s.lanes)))
		} else {
			s.spread(l, &t, vectors, ints.CeilDiv(l.Space[lane], s.lanes))
		}
	case reductions > 0:
		budget := s.Registers / 2 / reductions
		if l.Cost() <= 4 && l.Space[lane] >= 32*s.lanes { // loads are quicker than the chain through one sum
			vectors *= 2
		}
		vectors = min(vectors, floorPow2(budget/s.jam(l, &t, budget)))
	}
	t.Sizes[t.Lane] = vectors * s.lanes
	return t
}

// keepsOrder reports whether a loop's steps may be several points long on an
// axis. That takes points out of order, which a scan can tell, and so can a
// scatter whose windows overwrite each other.
func keepsOrder(l *plan.Loop, axis int) bool {
	switch {
	case axis == len(l.Space)-1:
		return true
	case l.Scatters():
		s := l.Stores[0]
		least, greatest := s.To.Span(l.Space)
		steps := s.Number.From.Strides
		inTurn := !slices.ContainsFunc(steps[axis+1:], func(step int) bool { return step != 0 })
		return s.Combiner != graph.OpCopy || steps[axis] == 0 || inTurn && greatest-least < max(s.To.Step, -s.To.Step)
	}
	return !l.Scans() || axis < l.Kept
}

// drawsMany reports whether a loop makes enough random words to pay for long code. That takes far more
// if it reads no tensor, as an initialiser does, which runs only once.
func drawsMany(l *plan.Loop) bool {
	points := layouts.Product(l.Space)
	reads := slices.ContainsFunc(l.Reads(), func(t *plan.Term) bool { return t.From.Value.Size >= bandPoints })
	return l.Draws() && (reads && points >= 1<<15 || points >= 1<<20)
}

// strands returns how many vectors of a loop to interleave. A light loop needs
// no help, a very heavy one has no registers to spare, and a scatter's vectors may
// write the same memory.
func (s scheduler) strands(l *plan.Loop) int {
	if l.Light() || l.Cost() > 128 || l.Scatters() {
		return 1
	}
	if drawsMany(l) { // Philox's rounds are one long chain
		return s.Registers / 4
	}
	return 2
}

// sharesVectors reports whether a light loop's rows all load the same vectors, so that a tile of several saves loads.
func sharesVectors(l *plan.Loop, lane int) bool {
	return lane > 0 && l.Light() && !slices.ContainsFunc(l.Reads(), func(r *plan.Term) bool {
		return r.Kind != plan.Read || r.From.Strides[lane] != 0 && r.From.Strides[lane-1] != 0
	})
}

// spread gives a light reduction its accumulators from several rows, if one is too
// short, and unrolls its innermost axes, if they are only a window's few taps.
func (s scheduler) spread(l *plan.Loop, t *plan.Tiles, accumulators, inRow int) {
	const fewTaps = 9
	if !l.Light() {
		return
	}
	if t.Lane > 0 {
		t.Sizes[t.Lane-1] = floorPow2(accumulators / inRow)
	}
	for a := len(l.Space) - 1; a >= l.Kept && layouts.Product(l.Space[a:]) <= fewTaps; a-- {
		t.Sizes[a] = l.Space[a]
	}
}

// jam tiles the parallel axes along which a reduction reads the same vectors
// again, within a budget of accumulators, and returns how many it has used. It
// pays only if every operand is read again: otherwise a single stream from memory is faster.
func (s scheduler) jam(l *plan.Loop, t *plan.Tiles, budget int) int {
	var axes []int
	for a := l.Kept - 1; a >= 0; a-- {
		if slices.ContainsFunc(l.Reads(), func(r *plan.Term) bool { return r.From.Strides[a] == 0 && r.From.Strides[t.Lane] == 1 }) {
			axes = append(axes, a)
		}
	}
	used := 1
	streams := slices.ContainsFunc(l.Reads(), func(r *plan.Term) bool {
		overlaps := layouts.Product(r.From.Varying(l.Space, 0, len(l.Space))) > r.From.Value.Size
		return r.From.Strides[t.Lane] == 1 && !overlaps && !slices.ContainsFunc(axes, func(a int) bool { return r.From.Strides[a] == 0 })
	})
	if len(axes) >= 2 && l.Cost() <= 6 && !streams {
		for _, a := range axes {
			t.Sizes[a] = min(floorPow2(budget/used), floorPow2(2*l.Space[a]-1), 4)
			used *= t.Sizes[a]
		}
	}
	return used
}

// laneCost prices a loop with its vectors along an axis, in instructions for
// each point, and finds the axis across which to transpose, if that helps.
func (s scheduler) laneCost(l *plan.Loop, lane int) (across int, cost float64) {
	const transposeCost, sumLanesCost, scanLanesCost = 6, 10, 16
	across, perVector, count := -1, l.Cost(), min(s.lanes, l.Space[lane])
	for _, r := range l.Reads() {
		stride := r.From.Strides[lane]
		if r.Kind == plan.Lookup && r.Args[0].From.Strides[lane] != 0 {
			perVector += 4 * s.lanes
		}
		if stride == 0 || stride == 1 {
			continue
		}
		a, cheapest := slices.Index(r.From.Strides, 1), 2*tile.Loads(s.lanes, stride, count)
		if r.Kind == plan.Read && a >= 0 && !l.Scans() && keepsOrder(l, a) && (across < 0 || across == a) && 3*l.Space[a] >= s.lanes {
			if transposed := transposeCost * s.lanes / min(l.Space[a], s.lanes); transposed <= cheapest {
				across, cheapest = a, transposed
			}
		}
		perVector += cheapest
	}
	for _, store := range l.Stores {
		if store.Combiner != 0 && store.Number == nil && !store.Running && layouts.Product(l.Space[l.Kept:]) > 3*count {
			continue // it is made once for many points
		}
		if stride := store.To.Strides[lane]; stride > 1 || stride < -1 || store.Number != nil && store.Number.From.Strides[lane] != 0 {
			perVector += 3 * count
		} else if stride == -1 {
			perVector++
		}
	}
	for _, stores := range l.Weaves(lane) {
		perVector += len(stores) * (len(stores) - 3*count)
	}
	if l.Scans() && lane >= l.Kept {
		perVector += scanLanesCost
	}
	cost = float64(perVector*ints.CeilDiv(l.Space[lane], s.lanes)) / float64(l.Space[lane])
	if lane >= l.Kept {
		cost += sumLanesCost / float64(layouts.Product(l.Space[l.Kept:]))
	}
	return across, cost
}
