package ir

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kiln/kiln/layouts"
)

// signatures gives the types that each op's result may have, or for a comparison
// its operands.
var signatures = [...]struct {
	name    string
	arity   int
	vectors layouts.Class
	indices bool
}{
	Const:       {"const", 0, layouts.Number, true},
	Ramp:        {"ramp", 0, layouts.Integer, false},
	LaneMask:    {"lanemask", 0, layouts.Logical, false},
	Param:       {name: "param"},
	Add:         {"add", 2, layouts.Number, true},
	Sub:         {"sub", 2, layouts.Number, true},
	Mul:         {"mul", 2, layouts.Number, true},
	ShiftRight:  {"shiftright", 2, layouts.Integer, true},
	PickGreater: {"pickgreater", 2, layouts.Number, true},
	PickLess:    {"pickless", 2, layouts.Number, true},
	Div:         {"div", 2, layouts.Float, false},
	MulAdd:      {"muladd", 3, layouts.Float, false},
	DotHalves:   {"dothalves", 3, layouts.Signed, false},
	DotWords:    {"dotwords", 3, layouts.Number, false},
	Sqrt:        {"sqrt", 1, layouts.Float, false},
	Floor:       {"floor", 1, layouts.Float, false},
	Ceil:        {"ceil", 1, layouts.Float, false},
	Round:       {"round", 1, layouts.Float, false},
	And:         {"and", 2, layouts.Any, true},
	Or:          {"or", 2, layouts.Any, false},
	Xor:         {"xor", 2, layouts.Any, false},
	ShiftLeft:   {"shiftleft", 2, layouts.Integer, false},
	Equal:       {"equal", 2, layouts.Number, false},
	NotEqual:    {"notequal", 2, layouts.Number, false},
	Less:        {"less", 2, layouts.Number, false},
	LessEqual:   {"lessequal", 2, layouts.Number, false},
	Select:      {"select", 3, layouts.Number, false},
	Convert:     {"convert", 1, layouts.Number, false},
	Bitcast:     {"bitcast", 1, layouts.Number, false},
	FromHalf:    {"fromhalf", 1, layouts.Float, false},
	ToHalf:      {"tohalf", 1, layouts.Unsigned, false},
	Permute:     {"permute", 2, layouts.Number, false},
	Lookup:      {"lookup", 3, layouts.Number, false},
	ZipLow:      {"ziplow", 2, layouts.Unsigned, false},
	ZipHigh:     {"ziphigh", 2, layouts.Unsigned, false},
	MulPairs:    {"mulpairs", 2, layouts.Unsigned, false},
	Splat:       {"splat", 1, layouts.Integer, false},
	Any:         {"any", 1, 0, true},
	LaneBits:    {"lanebits", 1, 0, true},
	Ones:        {"ones", 1, 0, true},
	LowestBit:   {"lowestbit", 1, 0, true},
	Expand:      {"expand", 2, layouts.Number, false},
	Load:        {name: "load"},
	LoadWords:   {name: "loadwords"},
	LoadSplat:   {name: "loadsplat"},
	LoadIndex:   {name: "loadindex"},
	Store:       {name: "store"},
	Prefetch:    {name: "prefetch"},
	ShapeTiles:  {name: "shapetiles"},
	ZeroTile:    {name: "zerotile"},
	LoadTile:    {name: "loadtile"},
	StreamTile:  {name: "streamtile"},
	StoreTile:   {name: "storetile"},
	DotTiles:    {name: "dottiles"},
	For:         {name: "for"},
	If:          {name: "if"},
}

func (op Op) valid() bool { return op > 0 && int(op) < len(signatures) }

// Verify returns the first rule of the IR that the kernel breaks, if any.
func (f *Func) Verify() error {
	if !isPowerOfTwo(int64(f.Lanes)) || f.Lanes > 64 {
		return fmt.Errorf("ir: %d lanes is not a power of two up to 64", f.Lanes)
	}
	for i, m := range f.Buffers {
		if !m.DType.Valid() || m.Size < 0 || m.At < 0 || m.Scratch && m.At+m.Size*m.DType.Size() > f.Scratch {
			return fmt.Errorf("ir: b%d, %v[%d] at %d, does not fit its memory", i, m.DType, m.Size, m.At)
		}
	}
	c := &checker{Func: f, states: make([]state, len(f.Instrs))}
	for v := range f.Instrs {
		if in := &f.Instrs[v]; in.Op.IsConstant() {
			if err := c.pure(in, nil); err != nil {
				return fmt.Errorf("ir: v%d (%v): %w", v, in.Op, err)
			}
			c.states[v] = inScope
		}
	}
	if err := c.block(f.Body, []Type{Index, Index}, nil); err != nil {
		return fmt.Errorf("ir: %w", err)
	}
	return nil
}

func isPowerOfTwo(n int64) bool { return n > 0 && n&(n-1) == 0 }

type state uint8

const (
	undefined state = iota
	inScope
	outOfScope
)

type checker struct {
	*Func
	states []state // by Value
}

func (c *checker) is(v Value, s state) bool {
	return v > 0 && int(v) < len(c.states) && c.states[v] == s
}

func (c *checker) define(values ...Value) error {
	for _, v := range values {
		if !c.is(v, undefined) {
			return fmt.Errorf("v%d is defined twice, or does not exist", v)
		}
		c.states[v] = inScope
	}
	return nil
}

// types returns the types of values, which must be in scope.
func (c *checker) types(values []Value) ([]Type, error) {
	types := make([]Type, len(values))
	for i, v := range values {
		if !c.is(v, inScope) || c.Instrs[v].Type == Void {
			return nil, fmt.Errorf("v%d is not in scope", v)
		}
		types[i] = c.Instrs[v].Type
	}
	return types, nil
}

func (c *checker) expect(what string, values []Value, want ...Type) error {
	got, err := c.types(values)
	if err == nil && !slices.Equal(got, want) {
		return fmt.Errorf("%s are %v, want %v", what, got, want)
	}
	return err
}

func (c *checker) block(block *Block, params, yields []Type) error {
	if err := c.define(block.Params...); err != nil {
		return err
	}
	if err := c.expect("parameters", block.Params, params...); err != nil {
		return err
	}
	locals := slices.Clone(block.Params)
	for _, v := range block.Code {
		if !c.is(v, undefined) {
			return c.define(v)
		}
		if err := c.instr(v); err != nil {
			return fmt.Errorf("v%d (%v): %w", v, c.Instrs[v].Op, err)
		}
		locals = append(locals, c.Defined(v)...)
	}
	err := c.expect("yields", block.Yield, yields...)
	for _, v := range locals {
		c.states[v] = outOfScope
	}
	return err
}

func (c *checker) instr(v Value) error {
	in := &c.Instrs[v]
	args := in.Args[:]
	for len(args) > 0 && args[len(args)-1] == 0 {
		args = args[:len(args)-1]
	}
	var err error
	switch {
	case !in.Op.valid() || (in.Control != nil) != (in.Op == For || in.Op == If):
		err = errors.New("malformed instruction")
	case in.Control != nil:
		err = c.control(in, args)
	case in.Op.IsTile():
		err = c.tile(in)
	case in.Op.IsMemory():
		err = c.access(in, args)
	default:
		err = c.pure(in, args)
	}
	if err != nil {
		return err
	}
	return c.define(v)
}

func (c *checker) pure(in *Instr, args []Value) error {
	signature := signatures[in.Op]
	got, err := c.types(args)
	if err != nil {
		return err
	}
	if len(got) != signature.arity {
		return fmt.Errorf("%d operands, want %d", len(got), signature.arity)
	}
	t := in.Type
	if in.Op >= Equal && in.Op <= LessEqual {
		if t != Mask {
			return fmt.Errorf("the result is %v, want mask", t)
		}
		t = got[0]
	}
	if !t.Is(signature.vectors) && (t != Index || !signature.indices) {
		return fmt.Errorf("not defined for %v", t)
	}
	want, err := c.operandTypes(in, t, got)
	if err != nil {
		return err
	}
	return c.expect("operands", args, want...)
}

// operandTypes returns the types that an instruction on t takes, given those that it has.
func (c *checker) operandTypes(in *Instr, t Type, got []Type) ([]Type, error) {
	want := slices.Repeat([]Type{t}, len(got))
	switch in.Op {
	case Select, Any, LaneBits:
		want[0] = Mask
	case Expand:
		if want[1] = Index; t.Size() != 4 || !isPowerOfTwo(in.Imm) || in.Imm > 4 {
			return nil, fmt.Errorf("not defined for units of %d bytes in %v", in.Imm, t)
		}
	case Splat:
		want[0] = Index
	case Convert, Bitcast:
		if want[0] = got[0]; !got[0].Is(layouts.Number) || in.Op == Bitcast && got[0].Size() != t.Size() {
			return nil, fmt.Errorf("not defined from %v to %v", got[0], t)
		}
	case FromHalf, ToHalf:
		if want[0] = map[Type]Type{F32: U32, U32: F32}[t]; want[0] == Void {
			return nil, fmt.Errorf("not defined for %v", t)
		}
	case DotHalves:
		want = []Type{U32, U32, I32}
	case DotWords:
		if want[0], want[1] = U32, U32; !in.Words().Valid() || Type(in.Words().Sum()) != t {
			return nil, fmt.Errorf("not defined for %v into %v", in.Words(), t)
		}
	case ZipLow, ZipHigh:
		if t != U32 || c.Lanes%4 != 0 || in.Imm != 1 && in.Imm != 2 {
			return nil, fmt.Errorf("not defined for units of %d bytes in %d lanes of %v", in.Imm, c.Lanes, t)
		}
	case Lookup:
		if want[2] = I32; t.Size() != 4 {
			return nil, fmt.Errorf("not defined for %v", t)
		}
	case Permute:
		if uint64(in.Imm) >= uint64(len(c.Patterns)) || len(c.Patterns[in.Imm]) != c.Lanes || int(slices.Max(c.Patterns[in.Imm])) >= 2*c.Lanes {
			return nil, fmt.Errorf("pattern %d does not fit two vectors of %d lanes", in.Imm, c.Lanes)
		}
	}
	return want, nil
}

func (c *checker) access(in *Instr, args []Value) error {
	if in.Buffer < 0 || int(in.Buffer) >= len(c.Buffers) {
		return fmt.Errorf("b%d does not exist", in.Buffer)
	}
	m := c.Buffers[in.Buffer]
	want, result := []Type{Index}, m.LaneType()
	switch in.Op {
	case Store:
		want, result = append(want, result), Void
	case LoadWords:
		result = U32
	case LoadIndex:
		if result = Index; m.DType != layouts.Int32 && m.DType != layouts.Int64 {
			return fmt.Errorf("b%d holds no indices", in.Buffer)
		}
	case Prefetch:
		result = Void
	}
	if in.Args[0] == 0 {
		args, want = args[min(1, len(args)):], want[1:]
	}
	if err := c.expect("operands", args, want...); err != nil {
		return err
	}
	start, constant := in.Imm, in.Args[0] == 0
	if base := &c.Instrs[in.Args[0]]; base.Op == Const {
		start, constant = start+base.Imm, true
	}
	switch {
	case in.Type != result:
		return fmt.Errorf("the result is %v, want %v", in.Type, result)
	case in.Imm > MaxDisplacement || in.Imm < -MaxDisplacement:
		return fmt.Errorf("displacement %d is beyond ±%d", in.Imm, MaxDisplacement)
	case in.Op == Prefetch:
		return nil
	case in.Count < 1 || int(in.Count) > c.Lanes || in.Op == LoadSplat && in.Count != 1:
		return fmt.Errorf("bad count %d for %d lanes", in.Count, c.Lanes)
	case constant && (start < 0 || start+int64(in.Count) > int64(m.Size)):
		return fmt.Errorf("%d elements at %d lie outside b%d, which has %d", in.Count, start, in.Buffer, m.Size)
	}
	return nil
}

func (c *checker) control(in *Instr, args []Value) error {
	if err := c.expect("bounds", args, Index, Index); err != nil {
		return err
	}
	var results []Type
	for _, v := range in.Results {
		if !c.is(v, undefined) {
			return c.define(v)
		}
		results = append(results, c.Instrs[v].Type)
	}
	var params, inits []Type
	blocks := 2
	if in.Op == For {
		params, inits, blocks = append([]Type{Index}, results...), results, 1
		if in.Imm < 1 {
			return fmt.Errorf("step %d is not positive", in.Imm)
		}
	}
	if len(in.Blocks) != blocks {
		return fmt.Errorf("%d blocks, want %d", len(in.Blocks), blocks)
	}
	if err := c.expect("initial values", in.Inits, inits...); err != nil {
		return err
	}
	for _, block := range in.Blocks {
		if err := c.block(block, params, results); err != nil {
			return err
		}
	}
	return c.define(in.Results...)
}
