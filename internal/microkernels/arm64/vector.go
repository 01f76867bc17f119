package arm64

import (
	"github.com/kiln/kiln/internal/microkernels/arm64/asm"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/layouts"
)

// byClass holds an operation's mnemonics for floats, signed and unsigned integers.
type byClass [3]string

// of returns the instruction for a type, or "" if there is none.
func (m byClass) of(t ir.Type) string {
	name := m[2]
	if t.Is(layouts.Float) {
		name = m[0]
	} else if t.Is(layouts.Signed) {
		name = m[1]
	}
	if name += lanesOf(t); asm.Opcodes[name] == nil {
		return ""
	}
	return name
}

func lanesOf(t ir.Type) string {
	if t.Size() == 8 {
		return "/2d"
	}
	return "/4s"
}

// direct lists the operations that are one instruction on the same operands.
var direct = map[ir.Op]byClass{
	ir.Add:         {"fadd", "add", "add"},
	ir.Sub:         {"fsub", "sub", "sub"},
	ir.Mul:         {"fmul", "mul", "mul"},
	ir.Div:         {"fdiv"},
	ir.Sqrt:        {"fsqrt"},
	ir.Floor:       {"frintm"},
	ir.Ceil:        {"frintp"},
	ir.Round:       {"frintn"},
	ir.PickGreater: {"", "smax", "umax"},
	ir.PickLess:    {"", "smin", "umin"},
}

var (
	bitwise = map[ir.Op]string{ir.And: "and/16b", ir.Or: "orr/16b", ir.Xor: "eor/16b"}

	equal      = byClass{"fcmeq", "cmeq", "cmeq"}
	greater    = byClass{"fcmgt", "cmgt", "cmhi"}
	notLess    = byClass{"fcmge", "cmge", "cmhs"}
	shiftRight = byClass{"", "sshr", "ushr"}
	shiftBy    = byClass{"", "sshl", "ushl"}
	toFloat    = byClass{"", "scvtf", "ucvtf"}
	fromFloat  = byClass{"", "fcvtzs", "fcvtzu"}
)

func (s *selector) typeOf(v ir.Value) ir.Type { return s.fn.Instrs[v].Type }

func (s *selector) vector(v ir.Value) reg {
	in := &s.fn.Instrs[v]
	if result, ok := s.extremum(v); ok {
		return result
	}
	var x, y, z reg
	for i, arg := range []*reg{&x, &y, &z} {
		if in.Args[i] != 0 {
			*arg = s.Register(in.Args[i])
		}
	}
	if name := direct[in.Op].of(in.Type); name != "" {
		return s.compute(name, x, y)
	}
	switch in.Op {
	case ir.And, ir.Or, ir.Xor:
		return s.compute(bitwise[in.Op], x, y)
	case ir.Mul:
		return s.multiplyLong(x, y)
	case ir.MulPairs:
		return s.compute("umull", s.compute("xtn/2s", x), s.compute("xtn/2s", y))
	case ir.PickGreater, ir.PickLess:
		return s.pick(in.Op, in.Type, x, y)
	case ir.ShiftLeft, ir.ShiftRight:
		return s.shift(in, x, y)
	case ir.MulAdd:
		return s.mulAdd(in)
	case ir.DotWords:
		return s.dotWords(in)
	case ir.Equal, ir.NotEqual, ir.Less, ir.LessEqual:
		t := s.typeOf(in.Args[0])
		return s.extend(s.compare(in.Op, t, x, y), t.Size(), vectorBytes/s.fn.Lanes, true)
	case ir.Select:
		if result, ok := s.gather(v); ok {
			return result
		}
		return s.blend(in, x, y, z)
	case ir.Convert:
		return s.convert(in, x)
	case ir.Bitcast:
		s.forms[v].element = s.forms[in.Args[0]].element
		return x
	case ir.FromHalf:
		return s.fromHalf(v, in.Args[0])
	case ir.ToHalf:
		s.forms[v].packed = s.compute("fcvtn/4h", x)
		return s.extend(s.forms[v].packed, 2, 4, false)
	case ir.Permute:
		return s.permute(v, x, y)
	case ir.ZipLow:
		return s.compute([]string{1: "zip1/16b", 2: "zip1/8h"}[in.Imm], x, y)
	case ir.ZipHigh:
		return s.compute([]string{1: "zip2/16b", 2: "zip2/8h"}[in.Imm], x, y)
	case ir.Lookup:
		return s.lookup(x, y, z)
	case ir.Splat:
		return s.compute("dup"+lanesOf(in.Type), x)
	}
	return s.unsupported(in)
}

// multiplyLong multiplies 64-bit integers by halves.
func (s *selector) multiplyLong(x, y reg) reg {
	cross := s.compute("uaddlp", s.compute("mul/4s", x, s.compute("rev64/4s", y)))
	return s.update("umlal", s.compute("shl/2d", cross, 32), s.compute("xtn/2s", x), s.compute("xtn/2s", y))
}

func (s *selector) pick(op ir.Op, t ir.Type, x, y reg) reg {
	if name := direct[op].of(t); name != "" {
		return s.compute(name, x, y)
	}
	less, more := x, y
	if op == ir.PickGreater {
		less, more = y, x
	}
	return s.into(s.compare(ir.Less, t, less, more), "bsl/16b", x, y)
}

func (s *selector) shift(in *ir.Instr, x, count reg) reg {
	t, left := in.Type, in.Op == ir.ShiftLeft
	width := int64(8 * t.Size())
	if n, known := s.literal(in.Args[1]); known && n > 0 && n < width {
		if left {
			return s.compute("shl"+lanesOf(t), x, int32(n))
		}
		return s.compute(shiftRight.of(t), x, int32(n))
	}
	// The instruction reads only the count's low byte, as signed.
	count = s.pick(ir.PickLess, ir.Type(layouts.Sized(layouts.Unsigned, t.Size())), count, s.splat(t.Size(), width))
	if !left {
		count = s.compute("neg"+lanesOf(t), count)
	}
	return s.compute(shiftBy.of(t), x, count)
}

// compare returns a mask whose lanes have the size of t's.
func (s *selector) compare(op ir.Op, t ir.Type, x, y reg) reg {
	switch op {
	case ir.Less:
		return s.compute(greater.of(t), y, x)
	case ir.LessEqual:
		return s.compute(notLess.of(t), y, x)
	case ir.Equal:
		return s.compute(equal.of(t), x, y)
	}
	return s.compute("not/16b", s.compare(ir.Equal, t, x, y))
}

// blend overwrites the operand that is likeliest to be dead.
func (s *selector) blend(in *ir.Instr, mask, onTrue, onFalse reg) reg {
	dies := func(arg int) bool { return s.fn.Uses[in.Args[arg]] == 1 && !s.fn.Instrs[in.Args[arg]].Op.IsConstant() }
	if s.fn.Lanes*in.Type.Size() < vectorBytes {
		mask = s.compute("xtn/2s", mask)
	}
	switch {
	case dies(2):
		return s.update("bit/16b", onFalse, onTrue, mask)
	case dies(1):
		return s.update("bif/16b", onTrue, onFalse, mask)
	}
	return s.update("bsl/16b", mask, onTrue, onFalse)
}

// convert changes the kind of number at the wider of the two sizes.
func (s *selector) convert(in *ir.Instr, x reg) reg {
	from, to := s.typeOf(in.Args[0]), in.Type
	isFloat := func(t ir.Type) bool { return t.Is(layouts.Float) }
	widest := func(t ir.Type) ir.Type {
		if max(from.Size(), to.Size()) == t.Size() {
			return t
		}
		return map[ir.Type]ir.Type{ir.I32: ir.I64, ir.U32: ir.U64}[t]
	}
	switch {
	case from.Size() > to.Size() && !isFloat(from) && isFloat(to): // it would round twice
		return s.unsupported(in)
	case from.Size() < to.Size() && isFloat(from):
		x = s.compute("fcvtl/2s", x)
	default:
		x = s.extend(x, from.Size(), to.Size(), from.Is(layouts.Signed))
	}
	switch {
	case isFloat(from) && !isFloat(to):
		x = s.compute(fromFloat.of(widest(to)), x)
	case !isFloat(from) && isFloat(to):
		x = s.compute(toFloat.of(widest(from)), x)
	}
	switch {
	case from.Size() <= to.Size():
		return x
	case isFloat(to):
		return s.compute("fcvtn/2s", x)
	}
	return s.compute("xtn/2s", x)
}

func (s *selector) fromHalf(v, bits ir.Value) reg {
	packed, source := s.pack(bits, 2), s.forms[bits]
	x := s.compute("fcvtl/4h", packed)
	s.forms[v].halves = lane{packed, allLanes}
	if s.fn.Instrs[bits].Op == ir.LoadSplat && source.packed != 0 {
		s.forms[v] = forms{halves: source.halves, element: lane{s.compute("fcvtl/4h", source.halves.reg), 0}}
	}
	return x
}
