package regalloc

import "slices"

// span is a range of positions, end excluded. Instruction i reads at 2i and
// writes at 2i+1, so its result may take the register of an operand that dies.
type span struct{ start, end int32 }

// life is where a virtual register is live, and how much it is used.
type life struct {
	spans []span // in order
	depth int32  // of the deepest loop that uses it
	uses  int32  // at that depth
}

func (l life) length() int32 { return l.spans[len(l.spans)-1].end - l.spans[0].start }

// join merges two lives' spans, unless they overlap.
func join(x, y []span) (union []span, disjoint bool) {
	union = make([]span, 0, len(x)+len(y))
	for len(x)+len(y) > 0 {
		if len(x) == 0 || len(y) > 0 && y[0].start < x[0].start {
			x, y = y, x
		}
		next, last := x[0], len(union)-1
		x = x[1:]
		switch {
		case last < 0 || union[last].end < next.start:
			union = append(union, next)
		case union[last].end == next.start:
			union[last].end = next.end
		default:
			return nil, false
		}
	}
	return union, true
}

type block struct {
	start, end int // steps
	depth      int32
	successors [2]int // of which 0, the first block, stands for none
}

// liveness is the memory in which lives are found.
type liveness struct {
	blocks   []block
	crossing []int   // the registers that are live from one block into another
	places   []int32 // of each register in crossing, counted from 1
	sets     []uint64
	lives    []life
	firsts   []span
	until    []int32
}

// findBlocks cuts the steps at labels and after jumps.
func (w *workspace) findBlocks() {
	blocks, labelled := append(w.blocks[:0], block{}), map[int32]int{}
	cut := func(at int) {
		blocks[len(blocks)-1].end = at
		blocks = append(blocks, block{start: at})
	}
	for i, s := range w.steps {
		switch s.flow {
		case Label:
			cut(i)
			labelled[s.label] = len(blocks) - 1
		case Jump, Branch:
			cut(i + 1)
		}
	}
	blocks[len(blocks)-1].end = len(w.steps)
	for i := range len(blocks) - 1 {
		b, last := &blocks[i], step{}
		if b.end > b.start {
			last = w.steps[b.end-1]
		}
		if last.flow != Jump {
			b.successors[0] = i + 1
		}
		if last.flow == Jump || last.flow == Branch {
			b.successors[1] = labelled[last.label]
		}
		for inside := b.successors[1]; last.flow == Branch && inside <= i; inside++ {
			blocks[inside].depth++
		}
	}
	w.blocks = blocks
}

// findCrossing lists the registers that some block reads before it writes them. They are few.
func (w *workspace) findCrossing(registers int) {
	places, writer := reuse(&w.places, registers), reuse(&w.until, registers)
	w.crossing = w.crossing[:0]
	for i, b := range w.blocks {
		for _, s := range w.steps[b.start:b.end] {
			for _, o := range w.operandsOf(s) {
				if v := o.virtual(); v >= 0 && o.reads && writer[v] != int32(i+1) && places[v] == 0 {
					w.crossing = append(w.crossing, v)
					places[v] = int32(len(w.crossing))
				}
			}
			for _, o := range w.operandsOf(s) {
				if v := o.virtual(); v >= 0 && o.writes {
					writer[v] = int32(i + 1)
				}
			}
		}
	}
}

// setsOf returns which of the crossing registers are live into a block, live out of it, and written in it.
func (w *workspace) setsOf(block int) (in, out, written bitset) {
	words := wordsFor(len(w.crossing))
	sets := w.sets[3*words*block:]
	return sets[:words], sets[words : 2*words], sets[2*words : 3*words]
}

// flow fills each block's sets.
func (w *workspace) flow() {
	reuse(&w.sets, 3*wordsFor(len(w.crossing))*len(w.blocks))
	for i, b := range w.blocks {
		in, _, written := w.setsOf(i)
		w.backward(b, func(v int, _ int32, writes bool) {
			if at := int(w.places[v]) - 1; at >= 0 && writes {
				written.set(at)
				in.clear(at)
			} else if at >= 0 {
				in.set(at)
			}
		})
	}
	for changed := true; changed; {
		changed = false
		for i, b := range slices.Backward(w.blocks) {
			in, out, written := w.setsOf(i)
			for _, successor := range b.successors {
				if successor == 0 {
					continue
				}
				next, _, _ := w.setsOf(successor)
				for j, word := range next {
					changed = changed || word&^out[j] != 0
					out[j] |= word
					in[j] |= word &^ written[j]
				}
			}
		}
	}
}

// backward visits a block's writes and reads of virtual registers, with their positions, last first.
func (w *workspace) backward(b block, visit func(v int, position int32, writes bool)) {
	for i := b.end - 1; i >= b.start; i-- {
		operands := w.operandsOf(w.steps[i])
		for _, o := range operands {
			if o.writes && o.virtual() >= 0 {
				visit(o.virtual(), int32(2*i+1), true)
			}
		}
		for _, o := range operands {
			if o.reads && o.virtual() >= 0 {
				visit(o.virtual(), int32(2*i), false)
			}
		}
	}
}

// findLives returns the lives of so many registers, which hold until it is next called.
func (w *workspace) findLives(registers int) []life {
	w.findBlocks()
	w.findCrossing(registers)
	w.flow()
	lives := reuse(&w.lives, registers)
	firsts := reuse(&w.firsts, registers) // most lives have no other
	for v := range lives {
		lives[v].spans = firsts[v : v : v+1]
	}
	until := reuse(&w.until, registers) // where the current span ends, or 0 if the register is dead
	begin := func(v int, start int32) {
		l := &lives[v]
		if last := len(l.spans) - 1; last >= 0 && l.spans[last].start == until[v] {
			l.spans[last].start = start
		} else {
			l.spans = append(l.spans, span{start, until[v]})
		}
		until[v] = 0
	}
	for i, b := range slices.Backward(w.blocks) {
		if b.start == b.end {
			continue
		}
		in, out, _ := w.setsOf(i)
		out.each(func(at int) { until[w.crossing[at]] = int32(2 * b.end) })
		w.backward(b, func(v int, position int32, writes bool) {
			until[v] = max(until[v], position+1)
			if l := &lives[v]; b.depth > l.depth {
				l.depth, l.uses = b.depth, 1
			} else if b.depth == l.depth {
				l.uses++
			}
			if writes {
				begin(v, position)
			}
		})
		in.each(func(at int) { begin(w.crossing[at], int32(2*b.start)) })
	}
	for _, l := range lives {
		slices.Reverse(l.spans)
	}
	return lives
}
