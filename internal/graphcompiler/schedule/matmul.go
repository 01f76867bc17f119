package schedule

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/layouts"
)

const (
	// maxTaskSteps bounds a task's vector multiply-adds, as the garbage collector waits for it.
	maxTaskSteps = 1 << 22
	// sharedSteps is the number of them from which a product is cut up for the threads.
	sharedSteps = 1 << 13
	depthUnroll = 8
)

// matmul schedules a matrix product: a register tile, a block of the right
// operand that stays in L2 while the rows pass, and the tasks.
func (s scheduler) matmul(l *plan.Loop) plan.Schedule {
	mAxis, nAxis, kAxis := l.Axes()
	batch, m, n, k := layouts.Product(l.Space[:mAxis]), l.Space[mAxis], l.Space[nAxis], l.Space[kAxis]
	right, size := l.Dot.Right.From, l.Dot.Right.DType.Size()

	// Three quarters of the registers accumulate. The panel does not depend on
	// M, so that executables for all batch sizes share their packed weights.
	accumulators := s.Registers * 3 / 4
	panelVectors := min(s.Registers/8, ceilDiv(n, s.lanes))
	rows := evenly(m, min(accumulators/panelVectors, 12), 1)
	vectors := panelVectors * floorPow2(min(accumulators/rows, 8)/panelVectors)
	columns := vectors * s.lanes

	mm := plan.Matmul{Panel: panelVectors * s.lanes}
	dense := l.Dot.Right.Kind == plan.Read && right.Strides[nAxis] != 0 && right.Strides[kAxis] != 0
	packed := dense && right.Value.Level == plan.Constant
	streamed := dense && k*n*size > s.L2*s.Threads/2
	mm.Repack = dense && !packed && (right.Strides[nAxis] != 1 || m > tune("inplace", 4)*rows && n > columns)
	mm.Prefetch = streamed && (m > rows || tune("pf1", 0) > 0) && tune("pf", 1) > 0

	block := s.L2 / tune("l2div", 4) / size
	depth, chunkN, chunkM := evenly(k, tune("kc", 1024), max(depthUnroll, s.lanes)), n, m
	switch {
	case streamed && !packed && !mm.Repack:
		// Read in place, long rows stream best, a few at a time.
		depth = min(k, tune("kcs", 16))
	case m <= rows && !mm.Repack:
		depth = k
	}
	chunkN = evenly(n, min(block/depth, tune("nc", 1<<20)), columns)
	if depth < k { // partial sums share L2 with the block
		chunkM = evenly(m, block/chunkN, rows)
	}

	steps := func() int { return chunkM * ceilDiv(chunkN, s.lanes) * k }
	tasks := func() int { return batch * ceilDiv(m, chunkM) * ceilDiv(n, chunkN) }
	unbalanced := func() bool {
		even := tasks()%s.Threads == 0 && n%chunkN == 0 && (m%chunkM == 0 || chunkM-m%chunkM < 2*rows)
		return s.Threads > 1 && steps()*tasks() >= sharedSteps && steps() >= sharedSteps/4 && !even && tasks() < 8*s.Threads
	}
	// Narrowing a task costs nothing but reading the rows again, so it comes first.
	for steps() > maxTaskSteps || unbalanced() {
		if chunkN > columns {
			chunkN = evenly(n, roundUp(ceilDiv(chunkN, 2), columns), columns)
		} else if chunkM > rows {
			chunkM = evenly(m, roundUp(ceilDiv(chunkM, 2), rows), rows)
		} else {
			break
		}
	}
	mm.Depth = depth
	if packed {
		l.Dot.Right = pack(l, layouts.Panels{Rows: k, Columns: n, Width: mm.Panel})
	}
	ones := slices.Repeat([]int{1}, mAxis)
	return plan.Schedule{
		Chunks: slices.Concat(ones, []int{chunkM, chunkN}),
		Tiles:  []plan.Tiles{{Sizes: slices.Concat(ones, []int{rows, columns, tune("unroll", depthUnroll)}), Lane: nAxis, Across: -1}},
		Matmul: mm,
		Cycles: max(steps()/2, ceilDiv(chunkN, s.lanes)*k*2) + chunkM*ceilDiv(chunkN, s.lanes)*l.Cost(),
	}
}

// pack returns a read of the right operand's packed copy. Its map leads to the
// start of each matrix of the batch.
func pack(l *plan.Loop, panels layouts.Panels) *plan.Term {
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
	return &plan.Term{Kind: plan.Read, DType: value.DType, From: plan.Access{Value: &value, Strided: layouts.Strided{Strides: strides}}}
}
