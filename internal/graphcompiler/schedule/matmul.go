package schedule

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/layouts"
)

const (
	// maxTaskSteps bounds a task's vector multiply-adds, as the garbage collector waits for it.
	maxTaskSteps = 1 << 22
	// sharedSteps is the number of them from which a product is cut up for the threads.
	sharedSteps = 1 << 13
	// Rows that lie a multiple of aliasedBytes apart share a few sets of each cache.
	aliasedBytes = 4096
)

// product is a matrix product on its way to a schedule.
type product struct {
	scheduler
	plan.Matmul
	loop           *plan.Loop
	batch, m, n, k int
	size, stored   int // of an element in a register, and of the right operand's in memory

	rows, columns, unroll int  // of a tile
	chunkM, chunkN        int  // of a task
	prefetches            bool // the next block
}

// matmul schedules a matrix product: a register tile, a block of the right
// operand that stays in cache while the rows pass, and the tasks.
func (s scheduler) matmul(l *plan.Loop) plan.Schedule {
	mAxis, nAxis, kAxis := l.Axes()
	p := &product{scheduler: s, loop: l, size: l.Dot.Right.DType.Size(), stored: storedSize(l.Dot.Right),
		batch: layouts.Product(l.Space[:mAxis]), m: l.Space[mAxis], n: l.Space[nAxis], k: l.Space[kAxis]}
	p.chooseTile()
	p.chooseBlock()
	p.chooseTasks()
	if p.prefetches { // about eight cache lines at a time
		p.Period = max(min(floorPow2(2*ceilDiv(p.chunkM, p.rows)), plan.DepthUnit), p.unroll)
	}
	ones := slices.Repeat([]int{1}, mAxis)
	vectors := ceilDiv(p.chunkN, s.lanes)
	return plan.Schedule{
		Chunks: slices.Concat(ones, []int{p.chunkM, p.chunkN}),
		Tiles:  []plan.Tiles{{Sizes: slices.Concat(ones, []int{p.rows, p.columns, p.unroll}), Lane: nAxis, Across: -1, Strands: s.strands(l)}},
		Matmul: p.Matmul,
		Cycles: max(p.steps()/2, vectors*p.k*2) + p.chunkM*vectors*l.Cost()/2,
	}
}

// chooseTile gives three quarters of the registers to accumulators. The panel
// does not depend on M, so that all batch sizes share their packed weights.
func (p *product) chooseTile() {
	const maxRows, maxVectors = 12, 8
	accumulators := p.Registers * 3 / 4
	panel := min(p.Registers/8, ceilDiv(p.n, p.lanes))
	p.Panel = panel * p.lanes
	p.rows = evenly(p.m, min(accumulators/panel, maxRows), 1)
	p.columns = p.Panel * floorPow2(min(accumulators/p.rows, maxVectors)/panel)
	// Unrolling further gives the hardware prefetcher more loads than it can follow.
	p.unroll = 64 / p.Registers
}

// chooseBlock decides how the right operand is read, and in what blocks.
func (p *product) chooseBlock() {
	_, nAxis, kAxis := p.loop.Axes()
	right, passes := p.loop.Dot.Right, ceilDiv(p.m, p.rows)
	depth, unit, block := 1024, plan.DepthUnit, p.L2/4
	dense := right.Kind == plan.Read && right.From.Strides[nAxis] != 0 && right.From.Strides[kAxis] != 0
	streamed := dense && p.weights*p.batch > p.L2*p.threads && p.k*p.n*p.stored > p.L1
	p.prefetches = streamed && passes > 1
	switch {
	case !dense:
	case right.From.Value.Level == plan.Constant || right.From.Value.Frozen:
		right.From = pack(p.loop, layouts.Panels{Rows: p.k, Columns: p.n, Width: p.Panel})
		if passes == 1 {
			depth = p.k
			if streamed && p.m > 3 { // too few loads fit the CPU's window to hide the latency
				p.Ahead = 4096 / p.stored
			}
		} else if streamed && passes <= 4 { // L2 is busy enough with the next block
			block = p.L1 * 2 / 3
			depth = block / (p.columns * p.size)
		}
	case right.From.Strides[nAxis] != 1:
		p.Repack = true
	case streamed && p.m <= 2: // long rows stream best, a few at a time
		depth, unit, p.unroll = 8, 8, 8
	case streamed && passes == 1:
		depth, p.Ahead = p.VectorBytes, 512/p.stored
	default:
		breakEven := 64 // passes
		if right.From.Strides[kAxis]*p.stored%aliasedBytes == 0 {
			breakEven = 4 * ceilDiv(p.Panel*p.size, memory.Alignment)
		}
		p.Repack = passes > breakEven && right.From.Strides[kAxis] > p.Panel || p.stored < p.size && passes > 4
		if streamed { // shallower blocks are wider, so memory delivers longer runs
			depth = min(8*p.VectorBytes, 64*passes)
		}
	}
	p.Depth = evenly(p.k, depth, unit)
	p.chunkM, p.chunkN = p.m, evenly(p.n, block/p.size/p.Depth, p.columns)
	if p.Depth < p.k { // the sums so far share L2 with the block
		p.chunkM = evenly(p.m, p.L2/4/p.size/p.chunkN, p.rows)
	}
}

func storedSize(t *plan.Term) int {
	if t.Kind == plan.Read {
		return t.From.Value.DType.Size()
	}
	return t.DType.Size()
}

func (p *product) steps() int { return p.chunkM * ceilDiv(p.chunkN, p.lanes) * p.k }

func (p *product) tasks() int { return p.batch * ceilDiv(p.m, p.chunkM) * ceilDiv(p.n, p.chunkN) }

// chooseTasks cuts tasks until they are short, and share out evenly.
func (p *product) chooseTasks() {
	fewest := p.rows // rows that are worth a task
	if p.Repack {
		fewest *= 16
	} else if p.prefetches {
		fewest *= 4
	}
	// If every core can keep all the weights, each takes its own rows through all
	// the layers. Otherwise each keeps a part of the weights, and reads all rows.
	byRows := p.weights <= p.L2*3/4 && p.m >= fewest*p.threads
	if byRows && p.Depth == p.k {
		p.chunkN = p.n
	}
	for p.steps() > maxTaskSteps || p.unbalanced() {
		switch {
		case p.chunkN > p.columns && (!byRows || p.chunkM <= fewest):
			p.chunkN = halved(p.n, p.chunkN, p.columns, p.columns)
		case p.chunkM > fewest, p.chunkM > p.rows && (p.tasks() < p.threads || p.steps() > maxTaskSteps):
			p.chunkM = halved(p.m, p.chunkM, p.rows, 1)
		default:
			return
		}
	}
}

// halved returns a smaller chunk: an exact half if that is a multiple of unit,
// or else a whole number of tiles.
func halved(extent, chunk, tile, unit int) int {
	if extent%chunk == 0 && chunk%(2*unit) == 0 && chunk >= 2*tile {
		return chunk / 2
	}
	return evenly(extent, roundUp(ceilDiv(chunk, 2), tile), tile)
}

func (p *product) unbalanced() bool {
	alike := func(extent, chunk int) bool { return 16*(roundUp(extent, chunk)-extent) <= extent }
	even := p.tasks()%p.threads == 0 && alike(p.m, p.chunkM) && alike(p.n, p.chunkN)
	worthSharing := p.threads > 1 && p.steps()*p.tasks() >= sharedSteps && p.steps() >= sharedSteps/4
	return worthSharing && !even && p.tasks() < 8*p.threads
}

// pack returns an access to the right operand's packed copy. Its map leads to the
// start of each matrix of the batch.
func pack(l *plan.Loop, panels layouts.Panels) plan.Access {
	mAxis, nAxis, kAxis := l.Axes()
	from := l.Dot.Right.From
	p := &plan.Packing{Source: layouts.Strided{Offset: from.Offset}, Panels: panels}
	strides, size := make([]int, len(l.Space)), panels.Size()
	for a := mAxis - 1; a >= 0; a-- {
		if l.Space[a] > 1 && from.Strides[a] != 0 {
			p.Batch = slices.Insert(p.Batch, 0, l.Space[a])
			p.Source.Strides = slices.Insert(p.Source.Strides, 0, from.Strides[a])
			strides[a], size = size, size*l.Space[a]
		}
	}
	p.Source.Strides = append(p.Source.Strides, from.Strides[kAxis], from.Strides[nAxis])
	value := *from.Value
	value.Size, value.Packing = size, p
	return plan.Access{Value: &value, Strided: layouts.Strided{Strides: strides}}
}
