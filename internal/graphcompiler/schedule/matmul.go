package schedule

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/tile"
	"github.com/kiln/kiln/layouts"
)

const (
	// maxTaskSteps bounds a task's vector multiply-adds, as the garbage collector waits for it.
	maxTaskSteps = 1 << 22
	// sharedSteps is the number of them from which a product is cut up for the threads.
	sharedSteps = 1 << 13
	// Rows that lie a multiple of aliasedBytes apart share a few sets of each cache.
	aliasedBytes = 4096
	// Weights of less than nearWeights times L2 stay in the next cache, from which the CPU's own prefetching keeps up.
	nearWeights = 16
)

// product is a matrix product on its way to a schedule.
type product struct {
	scheduler
	plan.Matmul
	loop           *plan.Loop
	batch, m, n, k int
	size           int        // of an element in a register
	bytes          int        // of one matrix of weights
	decodes        bool       // the right operand takes more than a load
	parts          plan.Parts // of words that packing is to join

	rows, columns, unroll int  // of a tile
	chunkM, chunkN        int  // of a task
	prefetches            bool // the next block

	// These are for a product in groups.
	records    []*record
	depthTiles []int
}

// product starts on the schedule of a matrix product, of which a task takes at most so many
// rows: a register tile, and a block of the right operand that stays in cache while the rows pass.
func (s scheduler) product(l *plan.Loop, rows int) *product {
	mAxis, nAxis, kAxis := l.Axes()
	p := &product{scheduler: s, loop: l, size: l.Dot.Right.DType.Size(),
		batch: layouts.Product(l.Space[:mAxis]), m: min(l.Space[mAxis], rows), n: l.Space[nAxis], k: layouts.Product(l.Space[kAxis:])}
	if l.Dot.Groups != nil {
		_, p.bytes = l.Weights()
		p.inGroups()
		return p
	}
	p.wholeWords()
	p.decodes = l.Dot.Right.Kind != plan.Read
	p.Main, p.bytes = l.Weights()
	p.chooseTile()
	if p.suitsTiles() {
		p.chooseForTiles()
	} else {
		p.chooseBlock()
	}
	return p
}

// finish returns the product's tiles, once its block is chosen.
func (p *product) finish() plan.Tiles {
	l := p.loop
	mAxis, nAxis, kAxis := l.Axes()
	if p.prefetches {
		p.Period = period(l, ints.CeilDiv(p.chunkM, p.rows), p.unroll)
	}
	p.prefetchRecords()
	p.NextRows = p.shortRows()
	ones := slices.Repeat([]int{1}, mAxis)
	p.Block = slices.Concat(ones, []int{p.chunkM, p.chunkN})
	tile := slices.Concat(ones, []int{p.rows, p.columns}, slices.Repeat([]int{1}, len(l.Space)-kAxis-1), []int{p.unroll})
	copy(tile[kAxis:], p.depthTiles)
	return plan.Tiles{Sizes: tile, Lane: nAxis, Across: -1, Strands: p.strands(l), Ahead: p.streams(), Matmul: p.Matmul}
}

// shortRows reports whether the left operand comes from beyond the cache, in rows too short for the CPU to see them coming.
func (p *product) shortRows() bool {
	const mostBytes = 512
	_, _, k := p.loop.Axes()
	left := p.loop.Dot.Left
	if left.Kind != plan.Read || left.From.Value.Level == plan.Band || left.From.Strides[k] != 1 || p.loop.InnerDepth() > 1 || p.inBlocks() {
		return false
	}
	size := left.From.Value.DType.Size()
	return p.k*size <= mostBytes && left.From.Value.Size*size > p.L2*p.threads
}

// period returns the depths between prefetches of about eight cache lines, for a block that tiles pass over so many times.
func period(l *plan.Loop, passes, unroll int) int {
	return max(min(floorPow2(2*passes), l.DepthUnit()), unroll)
}

// cycles guesses at the time of one block.
func (p *product) cycles() int {
	vectors, decoding := ints.CeilDiv(p.chunkN, p.lanes), len(p.loop.Dot.Right.All())/2
	if p.loop.Dot.Groups != nil {
		decoding = 1
	}
	return max(max(p.steps()/2, vectors*p.k*2)+vectors*p.k*decoding+p.chunkM*vectors*p.loop.Cost()/2, p.waiting())
}

// waiting guesses at the cycles that a block's weights take to arrive, if the program has more than the caches keep.
func (p *product) waiting() int {
	const bytesPerCycle = 7
	if p.weights <= p.L2*p.threads {
		return 0
	}
	return p.bytes / p.n * p.chunkN / bytesPerCycle
}

// chooseTile gives three quarters of the registers to accumulators. The panel
// does not depend on M, so that all batch sizes share their packed weights.
func (p *product) chooseTile() {
	const maxRows, maxVectors, ways = 12, 8, 8
	accumulators := p.Registers * 3 / 4
	panel := p.choosePanel()
	p.Panel = panel * p.lanes
	if spare, depths := p.Registers-8, p.loop.Dot.Words.Depths(); p.Zips && panel >= depths && p.m*depths <= 8*(spare/panel) { // for a few passes, that costs less than a copy
		accumulators, p.decodes = spare, false
	} else if spare := p.Registers * 5 / 8; p.decodes { // decoding in registers takes some of its own
		if p.Repack = p.m > min(spare/panel, maxRows); !p.Repack {
			accumulators = spare
		}
	}
	tallest := min(accumulators/panel, maxRows)
	m, _, _ := p.loop.Axes()
	if left := p.loop.Dot.Left.From; p.m > maxRows && left.Value != nil && left.Strides[m]*left.Value.DType.Size()%aliasedBytes == 0 {
		tallest = min(tallest, ways) // the tile's rows all fall in one set of L1
	}
	p.rows = evenly(p.m, tallest, 1)
	p.columns = p.Panel * floorPow2(min(accumulators/p.rows, maxVectors)/panel)
	// Unrolling further gives the hardware prefetcher more loads than it can follow.
	p.unroll = 64 / p.Registers
	if last := p.loop.Space[len(p.loop.Space)-1]; last <= 4 && last < p.k {
		p.unroll = last
	}
}

// choosePanel returns the vectors in a panel. It takes one more than usual if few columns would
// leave a last panel of one vector, which needs another pass over the left operand, at a low rate.
func (p *product) choosePanel() int {
	vectors, panel := ints.CeilDiv(p.n, p.lanes), p.Registers/8
	m, _, _ := p.loop.Axes()
	left := p.loop.Dot.Left // if it lies along its rows, a shorter tile takes less of each cache line
	plain := !p.decodes && !p.Scalar && !p.MultipliesTiles(p.loop.Dot.Words) && (left.Kind != plan.Read || left.From.Strides[m] != 1 || p.loop.Space[m] == 1)
	if p.Wide = plain && vectors%panel == 1 && vectors > 1 && vectors < 4*panel; p.Wide {
		panel++
	}
	return min(vectors, panel)
}

// chooseBlock decides how the right operand is read, and in what blocks.
func (p *product) chooseBlock() {
	_, nAxis, kAxis := p.loop.Axes()
	passes := ints.CeilDiv(p.m, p.rows)
	depth, unit, block := 1024, p.loop.DepthUnit(), p.L2/4
	matrices := layouts.Product(p.mainAccess().Varying(p.loop.Space, 0, nAxis-1))
	streamed := p.weights*matrices > p.L2*p.threads && (p.bytes > p.L1 || passes > 4 && p.bytes*matrices > p.L2*p.threads)
	cached := p.weights*matrices < nearWeights*p.L2
	near := cached && passes <= 6 && !p.decodes
	p.pack()
	from := p.mainAccess()
	inRows := p.Main != nil && from.Value.Packing == nil && from.Strides[nAxis] == 1 && p.loop.InnerDepth() == 1
	if p.Scalar && p.Main != nil && from.Value.DType.Size() < p.size && passes > 4 {
		p.Repack = true
	}
	p.prefetches = streamed && !p.Scalar && passes > 1 && p.Main != nil && (!p.decodes || inRows) && p.loop.InnerDepth() == 1
	switch {
	case p.Repack && inRows && (passes > 8 || !cached): // shallower blocks are wider, so memory delivers longer runs
		depth = min(4*p.VectorBytes, 32*passes)
	case p.Repack:
		if passes <= 8 { // the block is read too few times to pay for a trip to L2
			block = p.L1 * 2 / 3
			depth = block / (p.columns * p.size)
		}
		if streamed && from.Value.Packing != nil {
			p.Ahead = 4096 / from.Value.DType.Size()
		}
	case p.Main == nil:
	case from.Value.Packing != nil:
		if passes == 1 {
			depth = ints.RoundUp(p.k, unit)
		} else if near {
			p.prefetches = false
		} else if streamed && passes <= 4 { // L2 is busy enough with the next block
			block = p.L1 * 2 / 3
			depth = block / (p.columns * p.size)
		}
		switch { // too few loads fit the CPU's window to hide the latency
		case !streamed || near:
		case p.m > 3 && passes <= 2:
			p.Ahead = 16384 / from.Value.DType.Size()
		case p.decodes && passes == 1:
			p.Ahead = 4096 / from.Value.DType.Size()
		}
	case from.Strides[nAxis] != 1:
		p.Repack = true
	case p.m <= plan.StreamRows && !p.decodes && len(p.loop.Space) == kAxis+2 && p.loop.InnerDepth()*p.loop.Dot.Words.Depths() == plan.Streams:
		depth, unit, p.unroll = 1, 1, p.loop.InnerDepth()
	case streamed && p.m <= plan.StreamRows && !p.decodes && p.loop.InnerDepth() == 1: // long rows stream best, a few at a time
		depth = max(plan.Streams/p.loop.Dot.Words.Depths(), 4)
		unit, p.unroll = depth, depth
	case streamed && passes == 1:
		depth, p.Ahead = 2*p.VectorBytes, 512/from.Value.DType.Size()
		if rows := p.loop.Dot.Words.Depths(); cached { // the lines that tiles share, or prefetch, then stay in L1
			depth, p.Ahead = depth/rows, p.Ahead/rows
		}
	default:
		stored, breakEven := from.Value.DType.Size(), 64 // passes
		aliased := from.Strides[kAxis]*stored%aliasedBytes == 0
		if aliased {
			breakEven = 4 * ints.CeilDiv(p.Panel*p.size, memory.Alignment)
		}
		p.Repack = passes > breakEven && from.Strides[kAxis] > p.Panel || stored < p.size && passes > 4
		if near && !aliased && !p.Repack {
			p.prefetches = false
		} else if streamed { // shallower blocks are wider, so memory delivers longer runs
			depth = min(8*p.VectorBytes, 64*passes)
		}
	}
	inner := p.loop.InnerDepth()
	p.Depth = evenly(p.k/inner, ints.CeilDiv(depth, inner), unit)
	p.chunkM, p.chunkN = p.m, evenly(p.n, block/p.size/(p.Depth*inner), p.columns)
	if passes > 8 && p.m > p.k && p.k*p.columns*p.size <= p.L1*2/3 && p.m*p.k*p.size <= 2*p.L2 && p.streams() != nil {
		// The block stays in L1, which leaves L2 to the epilogue's streams.
		p.chunkN, p.prefetches = min(ints.RoundUp(4*memory.Alignment/p.size, p.columns), p.n), false
	}
	if p.inBlocks() { // the sums so far share L2 with the block
		p.chunkM = evenly(p.m, p.L2/4/p.size/p.chunkN, p.rows)
	}
}

func (p *product) mainAccess() plan.Access {
	if p.Main == nil {
		return plan.Access{Strided: layouts.Strided{Strides: make([]int, len(p.loop.Space))}}
	}
	return p.Main.From
}

// inBlocks reports whether the depth takes more than one block.
func (p *product) inBlocks() bool { return p.Depth*p.loop.InnerDepth() < p.k }

func (p *product) steps() int { return p.chunkM * ints.CeilDiv(p.chunkN, p.lanes) * p.k }

func (p *product) tasks() int {
	return p.batch * ints.CeilDiv(p.m, p.chunkM) * ints.CeilDiv(p.n, p.chunkN)
}

// chooseTasks cuts tasks until they are short, and share out evenly.
func (p *product) chooseTasks() {
	fewest := p.rows // rows that are worth a task
	if p.Repack {
		fewest *= 16
	} else if p.prefetches || p.loop.Dot.Groups != nil {
		fewest *= 4
	}
	// If every core can keep all the weights, each takes its own rows through all
	// the layers. Otherwise each keeps a part of the weights, and reads all rows.
	byRows := p.weights <= p.L2*3/4 && p.m >= fewest*p.threads
	if byRows && !p.inBlocks() {
		p.chunkN = p.n
	}
	if p.RowsFirst = p.rowsOutweigh(); p.RowsFirst && p.batch == 1 {
		p.chunkM = p.shareOfRows()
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

// rowsOutweigh reports whether it costs less for each thread to read all of the right operand than to
// fetch the others' rows, which the phases before and after have in their own cores' caches.
func (p *product) rowsOutweigh() bool {
	m, _, _ := p.loop.Axes()
	rows, depth := p.batch*p.m/layouts.Product(p.mainAccess().Varying(p.loop.Space, 0, m)), p.k/p.loop.InnerDepth()
	if p.threads == 1 || p.loop.Dot.Groups != nil || rows < 2*p.rows*p.threads || p.batch*p.m*ints.CeilDiv(p.n, p.lanes)*p.k < sharedSteps {
		return false
	}
	worth, weights := 4, p.k*p.n // how much more it costs to fetch from another core
	if p.hasTurnedLeft() {       // the gradient of weights is cut as their own product is, so that they stay in one core's cache
		rows, depth, weights = p.k, p.m, p.m*p.n
	} else if p.Repack {
		worth = 2
	}
	return worth*rows/p.threads*(depth+p.n/2) >= weights
}

// shareOfRows returns the tallest chunk that gives all threads as many rows.
func (p *product) shareOfRows() int {
	chunk := ints.CeilDiv(p.m, ints.RoundUp(ints.CeilDiv(p.m, p.chunkM), p.threads))
	if p.m%chunk != 0 {
		return ints.RoundUp(chunk, p.rows)
	}
	return chunk
}

// halved returns a smaller chunk: an exact half if that is a multiple of unit,
// or else a whole number of tiles.
func halved(extent, chunk, tile, unit int) int {
	if extent%chunk == 0 && chunk%(2*unit) == 0 && chunk >= 2*tile {
		return chunk / 2
	}
	return evenly(extent, ints.RoundUp(ints.CeilDiv(chunk, 2), tile), tile)
}

func (p *product) unbalanced() bool {
	alike := func(extent, chunk int) bool { return 16*(ints.RoundUp(extent, chunk)-extent) <= extent }
	even := !p.UnequalCores && p.tasks()%p.threads == 0 && alike(p.m, p.chunkM) && alike(ints.CeilDiv(p.n, p.lanes), ints.CeilDiv(p.chunkN, p.lanes))
	if p.RowsFirst { // every thread has all of the columns
		even = !p.UnequalCores && p.batch*ints.CeilDiv(p.m, p.chunkM)%p.threads == 0
	}
	steps := max(p.steps(), 2*p.waiting())
	worthSharing := p.threads > 1 && steps*p.tasks() >= sharedSteps && steps >= sharedSteps/4
	return worthSharing && !even && p.tasks() < 8*p.threads
}

// pack points the right operand's reads at packed copies, wherever a value never
// changes. Such an access leads to the first column of a row of panels.
func (p *product) pack() {
	if p.Main == nil {
		return
	}
	for _, t := range p.loop.Dot.Right.All() {
		if t.Kind == plan.Read && t.From.Strides[p.loop.Kept-1] != 0 && t.From.Packs() {
			t.From = p.packed(t.From, p.loop.Space, p.parts)
		}
	}
}

// packed returns an access to a packed copy, over a space that has the loop's kept axes.
func (p *product) packed(from plan.Access, space []int, parts plan.Parts) plan.Access {
	mAxis, nAxis, kAxis := p.loop.Axes()
	packing := &plan.Packing{Parts: parts, Batch: from.Varying(space, 0, mAxis), Rows: from.Varying(space, kAxis, len(space)),
		Source: layouts.Strided{Offset: from.Offset, Strides: []int{from.Strides[nAxis]}}}
	packing.Panels = tile.Panels{Rows: layouts.Product(packing.Rows), Columns: p.n, Width: p.Panel}
	strides, size := make([]int, len(space)), p.Panel
	for a, extent := range slices.Backward(space) {
		if a == nAxis {
			size = packing.Panels.Size()
		} else if extent > 1 && from.Strides[a] != 0 {
			packing.Source.Strides = slices.Insert(packing.Source.Strides, 0, from.Strides[a])
			strides[a], size = size, size*extent
		}
	}
	value := *from.Value
	value.Size, value.Packing = size, packing
	return plan.Access{Value: &value, Strided: layouts.Strided{Strides: strides}}
}
