package portable

import (
	"fmt"
	"unsafe"

	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/ir"
)

type compiler struct {
	*ir.Func
	registers []register    // by Value
	free      map[int][]int // the offsets of idle registers, by their bytes
	top       int           // the end of the scratch memory so far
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
			c.top += (r.bytes + 7) &^ 7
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
		registers[i] = c.registers[v]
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

// block compiles a block that yields into the given registers. A value's register
// is released after the instruction of its own block that last reads it, so one
// that a loop reads lasts for the whole loop.
func (c *compiler) block(block *ir.Block, results []register) sequence {
	lastReader := map[ir.Value]int{}
	for i, v := range block.Code {
		c.Reads(v, func(operand ir.Value) { lastReader[operand] = i })
	}
	for _, v := range block.Yield {
		lastReader[v] = len(block.Code)
	}
	dying := make([][]ir.Value, len(block.Code)+1)
	var steps sequence
	for i, v := range block.Code {
		defined := c.Defined(v)
		c.allocate(defined)
		for _, d := range defined {
			last := max(i, lastReader[d])
			dying[last] = append(dying[last], d)
		}
		steps = append(steps, c.instr(v)...)
		c.release(dying[i])
	}
	c.release(dying[len(block.Code)])
	return append(steps, moves(results, c.registersOf(block.Yield))...)
}

func (c *compiler) instr(v ir.Value) sequence {
	o := c.operation(v)
	if o.Op.IsTile() {
		return c.tileStep(o)
	}
	switch o.Op {
	case ir.Prefetch:
		return nil
	case ir.For:
		return c.loop(o)
	case ir.If:
		return c.branch(o)
	}
	return c.step(o)
}

// loop keeps the carried values in the loop's results, and copies them to the
// block's parameters on each trip. That makes a yield a parallel assignment.
func (c *compiler) loop(o *operation) sequence {
	block, results := o.Blocks[0], c.registersOf(o.Results)
	params := c.allocate(block.Params)
	body := append(moves(params[1:], results), c.block(block, results)...)
	c.release(block.Params)
	return append(moves(results, c.registersOf(o.Inits)), func(scratch unsafe.Pointer, buffers []unsafe.Pointer) {
		counter, end := params[0].index(scratch), *o.b.index(scratch)
		for *counter = *o.a.index(scratch); *counter < end; *counter += o.Imm {
			body.run(scratch, buffers)
		}
	})
}

func (c *compiler) branch(o *operation) sequence {
	results := c.registersOf(o.Results)
	then, otherwise := c.block(o.Blocks[0], results), c.block(o.Blocks[1], results)
	return sequence{func(scratch unsafe.Pointer, buffers []unsafe.Pointer) {
		if *o.a.index(scratch) < *o.b.index(scratch) {
			then.run(scratch, buffers)
		} else {
			otherwise.run(scratch, buffers)
		}
	}}
}

func moves(to, from []register) sequence {
	var steps sequence
	for i := range to {
		steps = append(steps, move(to[i], from[i]))
	}
	return steps
}

func move(to, from register) step {
	to.lanes, from.lanes = to.bytes, from.bytes
	return func(scratch unsafe.Pointer, _ []unsafe.Pointer) {
		copy(lanes[byte](scratch, to), lanes[byte](scratch, from))
	}
}

// An operation is an instruction with its operands resolved.
type operation struct {
	ir.Instr
	result, a, b, c register
	element         ir.Type // the type that it computes on
	memory          ir.Memory
	pattern         []uint8
}

func (c *compiler) operation(v ir.Value) *operation {
	in := c.Instrs[v]
	args := c.registersOf(in.Args[:])
	o := &operation{Instr: in, result: c.registers[v], a: args[0], b: args[1], c: args[2], element: in.Type}
	switch {
	case in.Op.IsMemory():
		o.memory = c.Buffers[in.Buffer]
		o.element = o.memory.LaneType()
	case in.Op == ir.Permute:
		o.pattern = c.Patterns[in.Imm]
	case in.Op >= ir.Equal && in.Op <= ir.LessEqual, in.Op == ir.Convert:
		o.element = c.Instrs[in.Args[0]].Type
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
