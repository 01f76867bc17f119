package ir

import (
	"slices"
	"sync"

	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/layouts"
)

// Builder makes a Func. It shares equal pure values, and puts each in the
// outermost block where its operands exist, so loop-invariant work is hoisted
// as it is written.
type Builder struct {
	fn        *Func
	open      []scope
	scopes    int32 // so far
	floor     int   // the outermost scope that new values may go to
	patterns  map[string]int
	arguments int
	*workspace
}

type scope struct {
	block  *Block
	number int32
}

// workspace is the memory that a builder leaves to the next.
type workspace struct {
	instrs []Instr
	depth  []int // by Value: the scope that defines it
	known  map[expression]Value
}

var workspaces = sync.Pool{New: func() any { return &workspace{known: map[expression]Value{}} }}

// expression identifies a pure instruction. It has no padding, so it hashes in one piece.
type expression struct {
	imm      int64
	args     [3]Value
	scope    int32
	op, kind uint32
}

// NewBuilder starts a kernel whose vectors have the given number of lanes.
func NewBuilder(lanes int) *Builder {
	w := workspaces.Get().(*workspace)
	b := &Builder{fn: &Func{Lanes: lanes, Instrs: append(w.instrs, Instr{})}, patterns: map[string]int{}, workspace: w}
	b.depth = append(b.depth[:0], 0)
	b.fn.Body = b.enter()
	b.fn.Body.Params = []Value{b.param(Index), b.param(Index)}
	return b
}

// Lanes returns the number of lanes in a vector.
func (b *Builder) Lanes() int { return b.fn.Lanes }

// Tasks returns the range of tasks that a call runs.
func (b *Builder) Tasks() (first, end Value) { return b.fn.Body.Params[0], b.fn.Body.Params[1] }

// Type returns the type of v.
func (b *Builder) Type(v Value) Type { return b.fn.Instrs[v].Type }

// Argument declares the next of the buffers that the caller passes.
func (b *Builder) Argument(t layouts.DType, size int) Buffer {
	b.fn.Buffers = append(b.fn.Buffers, Memory{DType: t, Size: size, At: b.arguments})
	b.arguments++
	return Buffer(len(b.fn.Buffers) - 1)
}

// Scratch declares a buffer that is private to one call.
func (b *Builder) Scratch(t layouts.DType, size int) Buffer {
	b.fn.Buffers = append(b.fn.Buffers, Memory{DType: t, Size: size, Scratch: true, At: b.fn.Scratch})
	b.fn.Scratch += memory.Align(size * t.Size())
	return Buffer(len(b.fn.Buffers) - 1)
}

// Alias declares a buffer that is the memory of a scratch buffer, with another type.
func (b *Builder) Alias(scratch Buffer, t layouts.DType) Buffer {
	m := b.fn.Buffers[scratch]
	m.DType, m.Size = t, m.Size*m.DType.Size()/t.Size()
	b.fn.Buffers = append(b.fn.Buffers, m)
	return Buffer(len(b.fn.Buffers) - 1)
}

// Finish returns the kernel, without the instructions that nothing uses. Nothing more can be added to it.
func (b *Builder) Finish() *Func {
	b.fn.Instrs, b.instrs = slices.Clone(b.fn.Instrs), b.fn.Instrs[:0]
	clear(b.instrs[:len(b.fn.Instrs)])
	clear(b.known)
	workspaces.Put(b.workspace)
	b.workspace = nil
	b.fn.Uses = make([]int, len(b.fn.Instrs))
	b.fn.sweep(b.fn.Body)
	return b.fn
}

func (f *Func) sweep(block *Block) {
	use := func(values []Value) {
		for _, v := range values {
			f.Uses[v]++
		}
	}
	dead := func(v Value) bool { return f.Uses[v] == 0 && f.Instrs[v].Type != Void }
	use(block.Yield)
	for _, v := range slices.Backward(block.Code) {
		if dead(v) {
			continue
		}
		in := &f.Instrs[v]
		use(in.Args[:])
		if in.Control != nil {
			use(in.Inits)
			for _, inner := range in.Blocks {
				f.sweep(inner)
			}
		}
	}
	block.Code = slices.DeleteFunc(block.Code, dead)
}

func (b *Builder) enter() *Block {
	b.scopes++
	b.open = append(b.open, scope{&Block{}, b.scopes})
	return b.open[len(b.open)-1].block
}

func (b *Builder) leave(yield []Value) {
	b.open[len(b.open)-1].block.Yield = yield
	b.open = b.open[:len(b.open)-1]
}

func (b *Builder) define(in Instr, depth int) Value {
	v := Value(len(b.fn.Instrs))
	if len(b.fn.Instrs) == cap(b.fn.Instrs) {
		b.fn.Instrs = slices.Grow(b.fn.Instrs, len(b.fn.Instrs)) // append would grow it by a quarter
	}
	b.fn.Instrs = append(b.fn.Instrs, in)
	b.depth = append(b.depth, depth)
	if in.Op != Param && !in.Op.IsConstant() {
		block := b.open[depth].block
		block.Code = append(block.Code, v)
	}
	return v
}

// here adds an instruction to the innermost block.
func (b *Builder) here(in Instr) Value { return b.define(in, len(b.open)-1) }

func (b *Builder) param(t Type) Value { return b.here(Instr{Op: Param, Type: t}) }

func (b *Builder) paramsLike(values []Value) []Value {
	params := make([]Value, len(values))
	for i, v := range values {
		params[i] = b.param(b.Type(v))
	}
	return params
}

// pure adds an instruction that has no effect and cannot fault.
func (b *Builder) pure(in Instr) Value {
	depth := max(b.depth[in.Args[0]], b.depth[in.Args[1]], b.depth[in.Args[2]])
	if !in.Op.IsConstant() {
		depth = max(depth, b.floor)
	}
	key := expression{in.Imm, in.Args, b.open[depth].number, uint32(in.Op), uint32(in.Type)}
	v, ok := b.known[key]
	if !ok {
		v = b.define(in, depth)
		b.known[key] = v
	}
	return v
}

// For runs body for i = first, first+step, … below end. body takes the carried
// values and returns their next ones; For returns the last. A loop that is known
// to run at most once leaves no loop behind.
func (b *Builder) For(first, end Value, step int, carried []Value, body func(i Value, carried []Value) []Value) []Value {
	if trips, ok := b.Known(b.Sub(end, first)); ok && trips <= step {
		if trips <= 0 {
			return carried
		}
		return body(first, slices.Clone(carried))
	}
	block := b.enter()
	block.Params = append([]Value{b.param(Index)}, b.paramsLike(carried)...)
	b.leave(body(block.Params[0], slices.Clone(block.Params[1:])))
	control := &Control{Inits: slices.Clone(carried), Blocks: []*Block{block}, Results: b.paramsLike(carried)}
	b.here(Instr{Op: For, Args: [3]Value{first, end}, Imm: int64(step), Control: control})
	return slices.Clone(control.Results)
}

// Loop is For with no carried values.
func (b *Builder) Loop(first, end Value, step int, body func(i Value)) {
	b.For(first, end, step, nil, func(i Value, _ []Value) []Value {
		body(i)
		return nil
	})
}

// If returns what then gives if index x is less than y, and else what otherwise gives.
func (b *Builder) If(x, y Value, then, otherwise func() []Value) []Value {
	if gap, ok := b.Known(b.Sub(y, x)); ok {
		if gap > 0 {
			return then()
		}
		return otherwise()
	}
	control := &Control{}
	for _, branch := range []func() []Value{then, otherwise} {
		control.Blocks = append(control.Blocks, b.enter())
		b.leave(branch())
	}
	control.Results = b.paramsLike(control.Blocks[0].Yield)
	b.here(Instr{Op: If, Args: [3]Value{x, y}, Control: control})
	return slices.Clone(control.Results)
}

// Branch is If with no results.
func (b *Builder) Branch(x, y Value, then, otherwise func()) {
	b.If(x, y, func() []Value { then(); return nil }, func() []Value { otherwise(); return nil })
}

// WhenAny returns what rare gives if any lane of mask holds, and else the usual
// values. None of rare's work is hoisted out of it.
func (b *Builder) WhenAny(mask Value, usual []Value, rare func() []Value) []Value {
	return b.If(b.Int(0), b.pure(Instr{Op: Any, Type: Index, Args: [3]Value{mask}}), func() []Value {
		defer func(outer int) { b.floor = outer }(b.floor)
		b.floor = len(b.open) - 1
		return rare()
	}, func() []Value { return usual })
}
