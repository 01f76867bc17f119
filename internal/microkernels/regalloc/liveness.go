package regalloc

import (
	"slices"
	"sync"
)

// span is a range of positions, end excluded. Instruction i reads at 2i and
// writes at 2i+1, so its result may take the register of an operand that dies.
type span struct{ start, end int }

// life is where a virtual register is live, and how much it is used.
type life struct {
	spans []span // in order
	depth int    // of the deepest loop that uses it
	uses  int    // at that depth
}

func (l life) length() int { return l.spans[len(l.spans)-1].end - l.spans[0].start }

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
	start, end   int // instructions
	depth        int
	successors   []*block
	in, out, def bitset
}

// blocks cuts the code at labels and after jumps.
func (a *allocator[I]) blocks() []*block {
	blocks := []*block{{}}
	labelled := map[int]int{}
	cut := func(at int) {
		blocks[len(blocks)-1].end = at
		blocks = append(blocks, &block{start: at})
	}
	for i := range a.code {
		switch flow, label := a.Flow(&a.code[i]); flow {
		case Label:
			cut(i)
			labelled[label] = len(blocks) - 1
		case Jump, Branch:
			cut(i + 1)
		}
	}
	blocks[len(blocks)-1].end = len(a.code)
	for i, b := range blocks[:len(blocks)-1] {
		flow, label := Next, 0
		if b.end > b.start {
			flow, label = a.Flow(&a.code[b.end-1])
		}
		if flow != Jump {
			b.successors = append(b.successors, blocks[i+1])
		}
		if flow == Jump || flow == Branch {
			b.successors = append(b.successors, blocks[labelled[label]])
		}
		for inside := labelled[label]; flow == Branch && inside <= i; inside++ {
			blocks[inside].depth++
		}
	}
	return blocks
}

// flow finds the registers that are live into and out of each block.
func (a *allocator[I]) flow(blocks []*block) {
	words := len(a.regs.all)/64 + 1
	sets := reuse(&a.sets, 3*words*len(blocks))
	for _, b := range blocks {
		b.in, b.out, b.def, sets = sets[:words], sets[words:2*words], sets[2*words:3*words], sets[3*words:]
		a.backward(b,
			func(v, _ int) { b.def.set(v); b.in.clear(v) },
			func(v, _ int) { b.in.set(v) })
	}
	for changed := true; changed; {
		changed = false
		for _, b := range slices.Backward(blocks) {
			for _, next := range b.successors {
				for w, word := range next.in {
					changed = changed || word&^b.out[w] != 0
					b.out[w] |= word
					b.in[w] |= word &^ b.def[w]
				}
			}
		}
	}
}

// backward visits a block's writes and reads, with their positions, last first.
func (a *allocator[I]) backward(b *block, write, read func(v, position int)) {
	var i int
	var reading []int
	visit := func(r *Reg, reads, writes bool) {
		if v := int(*r - FirstVirtual); v >= 0 {
			if writes {
				write(v, 2*i+1)
			}
			if reads {
				reading = append(reading, v)
			}
		}
	}
	for i = b.end - 1; i >= b.start; i-- {
		reading = reading[:0]
		a.Registers(&a.code[i], visit)
		for _, v := range reading {
			read(v, 2*i)
		}
	}
}

// liveness returns the registers' lives, which hold until it is next called.
func (a *allocator[I]) liveness() []life {
	blocks := a.blocks()
	a.flow(blocks)
	lives := reuse(&a.lives, len(a.regs.all))
	firsts := reuse(&a.firsts, len(lives)) // most lives have no other
	for v := range lives {
		lives[v].spans = firsts[v : v : v+1]
	}
	until := reuse(&a.until, len(lives)) // where the current span ends, or 0 if the register is dead
	begin := func(v, start int) {
		l := &lives[v]
		if last := len(l.spans) - 1; last >= 0 && l.spans[last].start == until[v] {
			l.spans[last].start = start
		} else {
			l.spans = append(l.spans, span{start, until[v]})
		}
		until[v] = 0
	}
	for _, b := range slices.Backward(blocks) {
		if b.start == b.end {
			continue
		}
		use := func(v, position int) {
			until[v] = max(until[v], position+1)
			if l := &lives[v]; b.depth > l.depth {
				l.depth, l.uses = b.depth, 1
			} else if b.depth == l.depth {
				l.uses++
			}
		}
		b.out.each(func(v int) { until[v] = 2 * b.end })
		a.backward(b, func(v, position int) { use(v, position); begin(v, position) }, use)
		b.in.each(func(v int) { begin(v, 2*b.start) })
	}
	for _, l := range lives {
		slices.Reverse(l.spans)
	}
	return lives
}

// workspace is the memory that one round of liveness leaves to the next.
type workspace struct {
	sets   []uint64
	lives  []life
	firsts []span
	until  []int
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// reuse returns so many zeros, in the memory that it returned before if they fit.
func reuse[T any](memory *[]T, count int) []T {
	*memory = append((*memory)[:0], make([]T, count)...)
	return *memory
}
