package portable

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/layouts"
)

// This file recognises the depth loop of a register tile: a loop that only adds, to each
// carried vector, products of a scalar and a vector that it loads at even steps.

// A stream is the values that one factor takes.
type stream struct {
	*operation     // the first load
	stride     int // in elements, from one depth to the next
}

// A strip is the sums that share a vector factor.
type strip struct {
	right   stream
	columns int
	lefts   []stream
	sums    []register
}

// depthLoop is a loop that may be a product's.
type depthLoop struct {
	*compiler
	*ir.Block
	step   int64
	inside map[ir.Value]bool
	unroll int // the depths in one trip
	strips []*strip
}

// product returns the code of a depth loop, or nil for any other loop.
func (c *compiler) product(o *operation) step {
	l := &depthLoop{compiler: c, Block: o.Blocks[0], step: o.Imm}
	if len(o.Results) == 0 || slices.ContainsFunc(o.Results, func(v ir.Value) bool { return !c.Instrs[v].Type.Is(layouts.Float) }) {
		return nil
	}
	l.inside = map[ir.Value]bool{}
	var indices []ir.Value
	for _, v := range l.Code {
		l.inside[v] = true
		if in := &c.Instrs[v]; acts(c.Func, in) {
			return nil
		} else if in.Type == ir.Index && c.needed[v] != 0 {
			indices = append(indices, v)
		}
	}
	c.allocate(indices)
	defer c.release(indices)
	for i, sum := range o.Results {
		if c.needed[sum] != 0 && !l.add(sum, l.Params[1+i], l.Yield[i]) {
			return nil
		}
	}
	if len(l.strips) == 0 {
		return nil
	}
	multiply := multipliers[[2]layouts.DType{l.strips[0].lefts[0].memory.DType, l.strips[0].right.memory.DType}]
	if multiply == nil {
		return nil
	}
	var addresses sequence
	for _, v := range indices {
		addresses = append(addresses, c.instr(v)...)
	}
	counter, unroll, strips := c.registers[l.Params[0]], int64(l.unroll), l.strips
	return func(scratch unsafe.Pointer, buffers []unsafe.Pointer) {
		if first, end := *o.a.index(scratch), *o.b.index(scratch); first < end {
			*counter.index(scratch) = first
			addresses.run(scratch, buffers)
			multiply(strips, scratch, buffers, int((end-first+o.Imm-1)/o.Imm*unroll))
		}
	}
}

// add puts a sum in its strip, if the loop takes it from param to next as it does the others.
func (l *depthLoop) add(sum, param, next ir.Value) bool {
	var lefts, rights []ir.Value
	for ; l.inside[next] && l.Instrs[next].Loose(); next = l.Instrs[next].Args[2] {
		lefts, rights = append(lefts, l.Instrs[next].Args[0]), append(rights, l.Instrs[next].Args[1])
	}
	if next != param || len(lefts) == 0 {
		return false
	}
	left, right := l.stream(ir.LoadSplat, lefts), l.stream(ir.Load, rights)
	if left.operation == nil || right.operation == nil {
		return false
	}
	if len(l.strips) == 0 {
		l.unroll = len(lefts)
	} else if first := l.strips[0]; len(lefts) != l.unroll || !left.like(first.lefts[0]) || !right.like(first.right) {
		return false
	}
	i := slices.IndexFunc(l.strips, func(s *strip) bool { return s.right.Instr == right.Instr })
	if i < 0 {
		i, l.strips = len(l.strips), append(l.strips, &strip{right: right})
	}
	// The lanes beyond a short load are padding, and keep their sums.
	s, wanted := l.strips[i], ints.RoundUp(bits.Len64(l.needed[sum]), 4)
	s.columns = max(s.columns, min(wanted, int(right.Count)))
	s.lefts, s.sums = append(s.lefts, left), append(s.sums, l.registers[sum])
	return true
}

func (s stream) like(t stream) bool { return s.stride == t.stride && s.memory.DType == t.memory.DType }

// stream returns the stream that gives the factors of one trip, which are last first, or else none.
func (l *depthLoop) stream(op ir.Op, factors []ir.Value) stream {
	first := l.load(factors[len(factors)-1])
	want := l.Instrs[first]
	slope, affine := l.slope(want.Args[0])
	stride := slope * l.step / int64(len(factors))
	if want.Op != op || !affine || stride*int64(len(factors)) != slope*l.step {
		return stream{}
	}
	for _, v := range slices.Backward(factors) {
		if v = l.load(v); !l.inside[v] || l.Instrs[v] != want {
			return stream{}
		}
		want.Imm += stride
	}
	return stream{l.operation(first), int(stride)}
}

// load returns the instruction that a factor is, or that loads the bf16 which it widens.
func (l *depthLoop) load(v ir.Value) ir.Value {
	if shift := &l.Instrs[l.holder(v)]; shift.Op == ir.ShiftLeft {
		count, source := &l.Instrs[shift.Args[1]], &l.Instrs[shift.Args[0]]
		if count.Op == ir.Const && count.Imm == 16 && source.Op.IsMemory() && l.Buffers[source.Buffer].DType == layouts.BFloat16 {
			return shift.Args[0]
		}
	}
	return v
}

// slope returns how much an index grows with the counter, if it does so evenly.
func (l *depthLoop) slope(v ir.Value) (slope int64, affine bool) {
	switch in := &l.Instrs[v]; {
	case v == l.Params[0]:
		return 1, true
	case !l.inside[v]:
		return 0, true
	case in.Op == ir.Mul && l.Instrs[in.Args[1]].Op == ir.Const:
		slope, affine = l.slope(in.Args[0])
		return slope * l.Instrs[in.Args[1]].Imm, affine
	case in.Op == ir.Add || in.Op == ir.Sub:
		x, xAffine := l.slope(in.Args[0])
		y, yAffine := l.slope(in.Args[1])
		return x + pick(in.Op == ir.Add, y, -y), xAffine && yAffine
	}
	return 0, false
}
