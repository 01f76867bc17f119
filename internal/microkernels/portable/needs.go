package portable

import (
	"iter"
	"math/bits"

	"github.com/kiln/kiln/internal/microkernels/ir"
)

// Every lane takes time here, so only those that lead to a store or a branch are computed.
// That makes tails, gathers and scalars cheap, and drops the addresses of most prefetches.

// A laneSet has a bit for each lane. An index has one lane.
type laneSet = uint64

func members(set laneSet) iter.Seq[int] {
	return func(yield func(int) bool) {
		for set != 0 && yield(bits.TrailingZeros64(set)) {
			set &= set - 1
		}
	}
}

func firstLanes(count int) laneSet { return 1<<count - 1 }

// lanewise reports whether each lane of op's result comes from the same lane of its vectors.
func lanewise(op ir.Op) bool {
	return op >= ir.Add && op <= ir.ToHalf || op == call || op == ir.Splat || op == ir.LoadSplat
}

// sources returns where each lane of a result comes from, or nil if the instruction is no fixed rearrangement.
func sources(f *ir.Func, in *ir.Instr) func(lane int) (arg, from int) {
	switch mask := &f.Instrs[in.Args[0]]; {
	case in.Op == ir.Permute:
		pattern := f.Patterns[in.Imm]
		return func(lane int) (int, int) { return int(pattern[lane]) / f.Lanes, int(pattern[lane]) % f.Lanes }
	case in.Op == ir.Select && mask.Op == ir.LaneMask:
		return func(lane int) (int, int) { return 2 - int(mask.Imm>>lane&1), lane }
	}
	return nil
}

// acts reports whether an instruction runs even if nothing reads it.
func acts(f *ir.Func, in *ir.Instr) bool {
	return in.Type == ir.Void && (in.Op != ir.Prefetch || !f.Buffers[in.Buffer].Scratch && fromData(f, in.Args[0], 8))
}

type needs struct {
	*ir.Func
	needed []laneSet               // by Value
	feeds  map[ir.Value][]ir.Value // the values that are moved into each parameter and result
	roots  []ir.Value              // the instructions that always run
}

// neededLanes returns, by Value, the lanes that can affect what a kernel does.
func neededLanes(f *ir.Func) []laneSet {
	n := &needs{Func: f, needed: make([]laneSet, len(f.Instrs)), feeds: map[ir.Value][]ir.Value{}}
	n.visit(f.Body)
	for _, v := range n.roots {
		in := &f.Instrs[v]
		n.need(in.Args[0], 1)
		if in.Op == ir.Store {
			n.need(in.Args[1], firstLanes(int(in.Count)))
		} else {
			n.need(in.Args[1], 1)
		}
	}
	return n.needed
}

func (n *needs) visit(block *ir.Block) {
	for _, v := range block.Code {
		in := &n.Instrs[v]
		if acts(n.Func, in) {
			n.roots = append(n.roots, v)
		}
		if in.Control == nil {
			continue
		}
		for _, inner := range in.Blocks {
			n.visit(inner)
			for i, result := range in.Results {
				n.feeds[result] = append(n.feeds[result], inner.Yield[i])
			}
		}
		for i, init := range in.Inits {
			result := in.Results[i]
			n.feeds[result], n.feeds[in.Blocks[0].Params[1+i]] = append(n.feeds[result], init), []ir.Value{result}
		}
	}
}

func (n *needs) need(v ir.Value, set laneSet) {
	in := &n.Instrs[v]
	if in.Type == ir.Index {
		set = 1
	}
	if set &^= n.needed[v]; set == 0 || v == 0 {
		return
	}
	n.needed[v] |= set
	operands := in.Args[:]
	switch source := sources(n.Func, in); {
	case source != nil:
		var sets [3]laneSet
		for lane := range members(set) {
			arg, from := source(lane)
			sets[arg] |= 1 << from
		}
		for i, arg := range operands {
			n.need(arg, sets[i])
		}
		return
	case in.Op == ir.Param:
		operands = n.feeds[v]
	case !lanewise(in.Op):
		set = firstLanes(n.Lanes)
	}
	for _, operand := range operands {
		n.need(operand, set)
	}
}
