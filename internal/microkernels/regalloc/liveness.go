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
	blocks    []block
	crossing  []int   // the registers that are live from one block into another
	places    []int32 // of each register in crossing, counted from 1
	firstUses []firstUse
	sets      []uint64
	lives     []life
	firsts    []span
	until     []int32
}

// firstUse says whether the first step of a block that has a register reads it.
type firstUse struct {
	block, v int32
	reads    bool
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
	places, seen := reuse(&w.places, registers), reuse(&w.until, registers) // by the block of that number, from 1
	w.crossing, w.firstUses = w.crossing[:0], w.firstUses[:0]
	for i, b := range w.blocks {
		for _, s := range w.steps[b.start:b.end] {
			operands := w.operandsOf(s)
			for _, o := range operands {
				v := o.virtual()
				if v < 0 || seen[v] == int32(i+1) {
					continue
				}
				reads := o.reads || slices.ContainsFunc(operands, func(other operand) bool { return other.reg == o.reg && other.reads })
				if seen[v], w.firstUses = int32(i+1), append(w.firstUses, firstUse{int32(i), int32(v), reads}); reads && places[v] == 0 {
					w.crossing = append(w.crossing, v)
					places[v] = int32(len(w.crossing))
				}
			}
		}
	}
}

// setsOf returns which of the crossing registers are live into a block, live out of it, and written in it before any read.
func (w *workspace) setsOf(block int) (in, out, written bitset) {
	words := wordsFor(len(w.crossing))
	sets := w.sets[3*words*block:]
	return sets[:words], sets[words : 2*words], sets[2*words : 3*words]
}

// flow fills each block's sets.
func (w *workspace) flow() {
	reuse(&w.sets, 3*wordsFor(len(w.crossing))*len(w.blocks))
	for _, use := range w.firstUses {
		if at := int(w.places[use.v]) - 1; at >= 0 {
			if in, _, written := w.setsOf(int(use.block)); use.reads {
				in.set(at)
			} else {
				written.set(at)
			}
		}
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
		use := func(v int, position int32) {
			until[v] = max(until[v], position+1)
			if l := &lives[v]; b.depth > l.depth {
				l.depth, l.uses = b.depth, 1
			} else if b.depth == l.depth {
				l.uses++
			}
		}
		for at := int32(b.end - 1); at >= int32(b.start); at-- {
			operands := w.operandsOf(w.steps[at])
			for _, o := range operands {
				if v := o.virtual(); o.writes && v >= 0 {
					use(v, 2*at+1)
					begin(v, 2*at+1)
				}
			}
			for _, o := range operands {
				if v := o.virtual(); o.reads && v >= 0 {
					use(v, 2*at)
				}
			}
		}
		in.each(func(at int) { begin(w.crossing[at], int32(2*b.start)) })
	}
	for _, l := range lives {
		slices.Reverse(l.spans)
	}
	return lives
}
