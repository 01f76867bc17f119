package schedule

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/layouts"
)

// This file is the schedule of a product that skips the zeros of its left operand. Each multiply-add
// then has a load of its own, so the block of weights stays in L1.

// The values of the choice "skip".
const (
	neverSkips = iota
	skipsIfSparse
	alwaysSkips
)

// maySkip reports whether a product has a form that skips zeros.
func (s scheduler) maySkip(l *plan.Loop, t *plan.Tiles) bool {
	if l.Dot == nil || !s.LoadsKeepUp || l.Dot.Words.Valid() || l.Dot.Groups != nil || l.Skip.Unit > 0 || l.SumsBands() {
		return false
	}
	m, _, k := l.Axes()
	left, sum := l.Dot.Left, l.Dot.Sum()
	return sum.Is(layouts.Float) && s.lanes*sum.Size() == s.VectorBytes && k == len(l.Space)-1 &&
		l.Dot.Right.Kind == plan.Read && t.Matmul.Main != nil && !isSparse(t) &&
		left.Kind == plan.Read && (left.From.Strides[k] == 1 || left.From.Strides[m] == 1 && left.From.Strides[k] >= l.Space[m])
}

// mayGain reports whether a product is likely to meet zeros, and takes longer than memory does for its epilogue.
func mayGain(l *plan.Loop, t *plan.Tiles) bool {
	const depthsForStream = 14
	return l.Dot.Zeros && l.Space[l.Kept] > depthsForStream*len(t.Ahead)
}

// skipZeros gives a scheduled product its second form, if choose wants it. That gets what the cost model proposes.
func (s scheduler) skipZeros(g *plan.Group, l *plan.Loop, t *plan.Tiles, choose func(proposed int) int) {
	const trained, fewSteps = 30, 1 << 12 // a percentage that many layers of trained nets stay under
	if t.Matmul.Skipping = nil; !s.maySkip(l, t) {
		return
	}
	m, n, k := l.Axes()
	task := slices.Concat(g.Schedule.Chunks, l.Space[g.Outer:])
	form, proposed := s.skipping(l, t, task[m], task[n]), neverSkips
	if mayGain(l, t) && form.Densest >= trained && task[m]*task[n]*task[k] >= fewSteps*s.lanes {
		proposed = skipsIfSparse
	}
	switch choose(proposed) {
	case alwaysSkips:
		form.Densest = 100
		fallthrough
	case skipsIfSparse:
		t.Matmul.Skipping = form
	}
}

// skipping returns the second form of a product whose tasks have so many rows and columns.
func (s scheduler) skipping(l *plan.Loop, dense *plan.Tiles, rows, columns int) *plan.Skipping {
	const rowsAhead = 8
	m, n, k := l.Axes()
	best, left := s.skippingTile(l, dense.Matmul, rows, columns), l.Dot.Left.From
	form := &plan.Skipping{Densest: max(int(100*(s.denseCycles(columns)-best.forDepth)/best.forElement), 0),
		Tiles: plan.Tiles{Sizes: ints.With(slices.Repeat([]int{1}, len(l.Space)), n, best.width), Lane: n, Across: -1, Strands: dense.Strands, Ahead: dense.Ahead}}
	form.Matmul = plan.Matmul{Block: ints.With(form.Sizes[:k], m, rows), Depth: best.depth, Main: dense.Matmul.Main, Panel: dense.Matmul.Panel, Repack: !liesInPanels(l)}
	if dense.Matmul.Period > 0 {
		form.Matmul.Period = best.depth
	}
	if left.Strides[k] != 1 {
		for form.Turn = s.lanes; l.Space[m]%rows != 0 && rows%form.Turn != 0; {
			form.Turn--
		}
	} else if left.Value.Level != plan.Band {
		form.Matmul.AheadLeft = rowsAhead
	}
	return form
}

func liesInPanels(l *plan.Loop) bool {
	weights := l.Dot.Right.From.Value
	return weights.Packing != nil && weights.DType == l.Dot.Sum()
}

// rowTile is a tile of one row, and the depth of its block.
type rowTile struct {
	width, depth int
	// These are the cycles of a row at one depth: for an element that is not zero, and for any.
	forElement, forDepth float64
}

// cycles is for a row at one depth, if half of the elements are zero, as an untrained ReLU leaves them.
func (t rowTile) cycles() float64 { return t.forElement/2 + t.forDepth }

// denseCycles is the same for the register tile.
func (s scheduler) denseCycles(columns int) float64 {
	const forVector = 0.52
	return forVector * float64(ints.CeilDiv(columns, s.lanes))
}

// lineCycles returns what it takes to bring a cache line of weights into L1. The register tile hides that.
func (s scheduler) lineCycles(l *plan.Loop, dense plan.Matmul) float64 {
	const fromL2, fromL3, copying, shortRuns = 2, 4, 2, 7
	cycles := fromL2
	if _, bytes := l.Weights(); bytes > s.L2 || dense.Period > 0 {
		cycles = fromL3
	}
	switch {
	case liesInPanels(l):
	case dense.Period > 0: // memory is slow to deliver a narrow block
		cycles += shortRuns
	case !dense.Repack:
		cycles += copying
	}
	return float64(cycles)
}

// skippingTile returns the best tile for a task with so many rows and columns.
func (s scheduler) skippingTile(l *plan.Loop, dense plan.Matmul, rows, columns int) (best rowTile) {
	const latency, forBlock, forRow, forSum, turning = 4, 100, 20, 3.5, 0.25 // cycles
	_, n, k := l.Axes()
	forVector := s.lineCycles(l, dense) * float64(s.VectorBytes) / float64(memory.Alignment*rows)
	fits := func(width, depth int) bool { return width/s.lanes*depth*s.VectorBytes <= s.L1*3/4 }
	for width := dense.Panel; width == dense.Panel || width/s.lanes <= s.Registers*3/4 && fits(width, 32); width += dense.Panel {
		if columns < l.Space[n] && columns%width != 0 && (width < columns || l.Space[n]%columns != 0) { // only the end of the axis has code for a rest
			continue
		}
		t := rowTile{width: width, depth: min(l.Space[k], 64)}
		if !fits(width, t.depth) {
			t.depth = min(t.depth, 32)
		}
		blocks := float64(ints.CeilDiv(l.Space[k], t.depth)) / float64(l.Space[k]) // for a depth
		add := func(count, columns int) {
			vectors := float64(ints.CeilDiv(columns, s.lanes))
			t.forElement += float64(count) * max(latency, (vectors+1)/2)
			t.forDepth += float64(count) * ((forBlock/float64(rows)+forRow+forSum*vectors)*blocks + forVector*vectors)
			if l.Dot.Left.From.Strides[k] != 1 {
				t.forDepth += float64(count) * turning
			}
		}
		add(columns/width, width)
		add(min(columns%width, 1), columns%width)
		if best.width == 0 || t.cycles() < best.cycles() {
			best = t
		}
	}
	return best
}

// suitSkipping gives a product the tasks that suit skipping best, if the threads then finish sooner.
func (p *product) suitSkipping() {
	const mostTiles, shallowest, margin = 8, 128, 0.93
	dense := p.finish()
	if !mayGain(p.loop, &dense) || !p.maySkip(p.loop, &dense) {
		return
	}
	deepest := p.Depth
	best := margin * p.denseCycles(p.n) * float64(p.batch*p.m) / float64(min(p.threads, p.tasks()))
	for tiles := 1; tiles <= mostTiles+1; tiles++ {
		columns := min(tiles*p.columns, p.n)
		if tiles > mostTiles {
			columns = p.n
		}
		depth := min(deepest, evenly(p.k, p.L2/4/p.size/columns, p.loop.DepthUnit()))
		tallest := min(p.L2/2/p.size/columns, maxTaskSteps/ints.CeilDiv(columns, p.lanes)/p.k)
		for parts := ints.CeilDiv(p.m, max(tallest, 1)); depth >= min(deepest, shallowest); parts += ints.CeilDiv(parts, 4) {
			rows := ints.CeilDiv(p.m, parts)
			if p.m%rows != 0 {
				rows = min(ints.RoundUp(rows, p.rows), p.m)
			}
			tasks := p.batch * ints.CeilDiv(p.m, rows) * ints.CeilDiv(p.n, columns)
			if cycles := p.skippingTile(p.loop, dense.Matmul, rows, columns).cycles() * float64(rows*ints.CeilDiv(tasks, p.threads)); cycles < best {
				best, p.chunkM, p.chunkN, p.Depth = cycles, rows, columns, depth
			}
			if rows <= p.rows || tasks >= 8*p.threads {
				break
			}
		}
	}
}
