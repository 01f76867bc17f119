package portable

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/ir"
)

type compiler struct {
	*ir.Func
	needed    []laneSet     // by Value
	registers []register    // by Value
	free      map[int][]int // the offsets of idle registers, by their bytes
	top       int           // the end of the scratch memory so far
	wishesAt  int           // where the pending prefetches are in it
	tilesAt   int           // where the tile registers are in it, once they are used
	err       error
}

// allocate gives each value a register that no live value shares.
func (c *compiler) allocate(values []ir.Value) []register {
	for _, v := range values {
		r := register{offset: c.top, lanes: 1, bytes: 8}
		if t := c.Instrs[v].Type; t != ir.Index {
			r.lanes, r.bytes = c.Lanes, c.Lanes*t.Size()
		}
		if idle := c.free[r.bytes]; len(idle) > 0 {
			r.offset, c.free[r.bytes] = idle[len(idle)-1], idle[:len(idle)-1]
		} else {
			c.top += ints.RoundUp(r.bytes, 8)
		}
		c.registers[v] = r
	}
	return c.registersOf(values)
}

func (c *compiler) release(values []ir.Value) {
	for _, r := range c.registersOf(values) {
		c.free[r.bytes] = append(c.free[r.bytes], r.offset)
	}
}

func (c *compiler) registersOf(values []ir.Value) []register {
	registers := make([]register, len(values))
	for i, v := range values {
		registers[i] = c.registers[c.holder(v)]
	}
	return registers
}

// constants allocates the registers of the constants, and returns their contents.
func (c *compiler) constants() []byte {
	var values []ir.Value
	for v := range c.Instrs {
		if c.Instrs[v].Op.IsConstant() {
			values = append(values, ir.Value(v))
		}
	}
	start := c.top
	c.allocate(values)
	image := memory.New(c.top - start)
	for _, v := range values {
		o := c.operation(v)
		o.result.offset -= start
		c.step(o).run(unsafe.Pointer(&image[0]), nil)
	}
	return image
}

// holder returns the value whose register holds v. A Bitcast has none of its own.
func (c *compiler) holder(v ir.Value) ir.Value {
	for c.Instrs[v].Op == ir.Bitcast {
		v = c.Instrs[v].Args[0]
	}
	return v
}

// block compiles a block that yields into some values. A value's register
// is released after the instruction of its own block that last reads it, so one
// that a loop reads lasts for the whole loop.
func (c *compiler) block(block *ir.Block, results []ir.Value) sequence {
	lastReader := map[ir.Value]int{}
	for i, v := range block.Code {
		c.Reads(v, func(operand ir.Value) { lastReader[c.holder(operand)] = i })
	}
	for _, v := range block.Yield {
		lastReader[c.holder(v)] = len(block.Code)
	}
	dying := make([][]ir.Value, len(block.Code)+1)
	var steps sequence
	for i, v := range block.Code {
		if in := &c.Instrs[v]; in.Op != ir.Bitcast && (acts(c.Func, in) || c.needed[v] != 0) {
			defined := c.Defined(v)
			c.allocate(defined)
			for _, d := range defined {
				last := max(i, lastReader[d])
				dying[last] = append(dying[last], d)
			}
			steps = append(steps, c.instr(v)...)
		}
		c.release(dying[i])
	}
	c.release(dying[len(block.Code)])
	return append(steps, c.moves(results, block.Yield)...)
}

func (c *compiler) instr(v ir.Value) sequence {
	switch o := c.operation(v); {
	case o.Op.IsTile():
		return c.tileStep(o)
	case o.Op == ir.Prefetch:
		return sequence{c.prefetch(o)}
	case o.Op == ir.For:
		return append(c.moves(o.Results, o.Inits), c.loop(o))
	case o.Op == ir.If:
		return sequence{c.branch(o)}
	default:
		return c.step(o)
	}
}

// loop keeps the carried values in the loop's results. The block works on those, unless it
// yields one parameter for another: then it gets copies, which makes a yield a parallel assignment.
func (c *compiler) loop(o *operation) step {
	block := o.Blocks[0]
	own, carried := block.Params[:1], block.Params[1:]
	for i, v := range carried {
		c.registers[v] = c.registers[o.Results[i]]
		if from := slices.Index(carried, c.holder(block.Yield[i])); from >= 0 && from != i {
			own = block.Params
		}
	}
	counter := c.allocate(own)[0]
	defer c.release(own)
	if product := c.product(o); product != nil {
		return product
	}
	body := append(c.moves(carried, o.Results), c.block(block, o.Results)...)
	return func(scratch unsafe.Pointer, buffers []unsafe.Pointer) {
		counter, end := counter.index(scratch), *o.b.index(scratch)
		for *counter = *o.a.index(scratch); *counter < end; *counter += o.Imm {
			body.run(scratch, buffers)
		}
	}
}

func (c *compiler) branch(o *operation) step {
	then, otherwise := c.block(o.Blocks[0], o.Results), c.block(o.Blocks[1], o.Results)
	return func(scratch unsafe.Pointer, buffers []unsafe.Pointer) {
		if *o.a.index(scratch) < *o.b.index(scratch) {
			then.run(scratch, buffers)
		} else {
			otherwise.run(scratch, buffers)
		}
	}
}

func (c *compiler) moves(to, from []ir.Value) (steps sequence) {
	for i, source := range c.registersOf(from) {
		if needed := c.needed[to[i]]; needed != 0 && c.registers[to[i]] != source {
			to, from := c.registers[to[i]].part(needed).as(1), source.part(needed).as(1)
			steps = append(steps, func(scratch unsafe.Pointer, _ []unsafe.Pointer) {
				copy(lanes[byte](scratch, to), lanes[byte](scratch, from))
			})
		}
	}
	return steps
}

// An operation is an instruction with its operands resolved.
type operation struct {
	ir.Instr
	result, a, b, c register
	element         ir.Type // the type that it computes on
	memory          ir.Memory
	size            int64   // of an element in memory
	routes          []route // if it only rearranges lanes
	shift           uint64  // the count of a shift, if that is constant and not 0
}

// A route is the offsets in the scratch memory between which a lane is copied.
type route struct{ to, from int32 }

func (c *compiler) operation(v ir.Value) *operation {
	in, needed := c.Instrs[v], c.needed[v]
	args := c.registersOf(in.Args[:])
	o := &operation{Instr: in, result: c.registers[v], a: args[0], b: args[1], c: args[2], element: in.Type}
	switch {
	case in.Op.IsMemory() || in.Op.MovesTile():
		o.memory = c.Buffers[in.Buffer]
		o.element, o.size = o.memory.LaneType(), int64(o.memory.DType.Size())
	case in.Op >= ir.Equal && in.Op <= ir.LessEqual, in.Op == ir.Convert:
		o.element = c.Instrs[in.Args[0]].Type
	case (in.Op == ir.ShiftLeft || in.Op == ir.ShiftRight) && c.Instrs[in.Args[1]].Op == ir.Const:
		o.shift = uint64(c.Instrs[in.Args[1]].Imm)
	}
	switch source := sources(c.Func, &in); {
	case source != nil:
		for lane := range members(needed) {
			arg, from := source(lane)
			o.routes = append(o.routes, route{int32(o.result.part(1 << lane).offset), int32(args[arg].part(1 << from).offset)})
		}
	case needed == 0:
	case in.Op == ir.Load:
		o.result = o.result.part(needed | 1)
	case lanewise(in.Op):
		o.result, o.a, o.b, o.c = o.result.part(needed), o.a.part(needed), o.b.part(needed), o.c.part(needed)
	}
	return o
}

func (c *compiler) step(o *operation) sequence {
	if s := o.step(); s != nil {
		return sequence{s}
	}
	c.err = fmt.Errorf("portable: %v is not defined for %v", o.Op, o.element)
	return nil
}
