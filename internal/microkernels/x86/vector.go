package x86

import (
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/x86/asm"
	"github.com/kiln/kiln/layouts"
)

// byType holds a mnemonic for each type that has one.
type byType [ir.F64 + 1]string

func floats(stem string) byType { return byType{ir.F32: stem + "ps", ir.F64: stem + "pd"} }

// and adds the integer mnemonics, from the stems of the signed and unsigned ones.
func (m byType) and(signed, unsigned string) byType {
	m[ir.I32], m[ir.I64], m[ir.U32], m[ir.U64] = signed+"d", signed+"q", unsigned+"d", unsigned+"q"
	return m
}

func bitwise(stem string) byType {
	name := "v" + stem + "ps"
	return byType{ir.Mask: "k" + stem + "w", name, name, name, name, name, name}
}

// direct lists the operations that are one instruction on the same operands.
var direct = map[ir.Op]byType{
	ir.Add:         floats("vadd").and("vpadd", "vpadd"),
	ir.Sub:         floats("vsub").and("vpsub", "vpsub"),
	ir.Mul:         floats("vmul").and("vpmull", "vpmull"),
	ir.MulPairs:    {ir.U32: "vpmuludq"},
	ir.Div:         floats("vdiv"),
	ir.Sqrt:        floats("vsqrt"),
	ir.PickGreater: floats("vmax").and("vpmaxs", "vpmaxu"),
	ir.PickLess:    floats("vmin").and("vpmins", "vpminu"),
	ir.ShiftLeft:   byType{}.and("vpsllv", "vpsllv"),
	ir.ShiftRight:  byType{}.and("vpsrav", "vpsrlv"),
	ir.And:         bitwise("and"),
	ir.Or:          bitwise("or"),
	ir.Xor:         bitwise("xor"),
}

// shiftsBy lists the shifts by a constant, which take no register for it.
var shiftsBy = map[ir.Op]byType{
	ir.ShiftLeft:  {ir.I32: "vpslld", ir.U32: "vpslld"},
	ir.ShiftRight: {ir.I32: "vpsrad", ir.U32: "vpsrld"},
}

var (
	addToAddend   = floats("vfmadd231")
	scaleAndAdd   = floats("vfmadd213")
	roundAVX2     = floats("vround")
	roundAVX512   = floats("vrndscale")
	compare       = floats("vcmp").and("vpcmp", "vpcmpu")
	equalAVX2     = byType{}.and("vpcmpeq", "vpcmpeq")
	greaterAVX2   = byType{}.and("vpcmpgt", "vpcmpgt")
	blend         = map[int]string{4: "vblendmps", 8: "vblendmpd"}
	signs         = map[int]string{4: "vmovmskps", 8: "vmovmskpd"}
	broadcast     = map[int]string{1: "vpbroadcastb", 2: "vpbroadcastw", 4: "vbroadcastss", 8: "vbroadcastsd"}
	expand        = map[int64]string{1: "vpexpandb", 2: "vpexpandw", 4: "vpexpandd"}
	convertedType = byType{ir.I32: "dq", ir.I64: "qq", ir.U32: "udq", ir.U64: "uqq", ir.F32: "ps", ir.F64: "pd"}

	roundings  = map[ir.Op]int64{ir.Round: 8, ir.Floor: 9, ir.Ceil: 10} // 8 silences the inexact flag
	predicates = map[ir.Op]int64{ir.Equal: 0, ir.Less: 1, ir.LessEqual: 2, ir.NotEqual: 4}
)

func (s *selector) vector(v ir.Value) asm.Operand {
	in := &s.fn.Instrs[v]
	kind := s.kind(in.Type)
	if kind > s.full && kind != asm.K {
		return s.unsupported(in)
	}
	if count := &s.fn.Instrs[in.Args[1]]; count.Op == ir.Const && shiftsBy[in.Op][in.Type] != "" {
		return s.compute(shiftsBy[in.Op][in.Type], kind, s.Register(in.Args[0]), asm.Immediate(int64(min(uint32(count.Imm), 32))))
	}
	var x, y, z asm.Operand
	for i, arg := range []*asm.Operand{&x, &y, &z} {
		if in.Args[i] != 0 {
			*arg = s.Register(in.Args[i])
		}
	}
	switch in.Op {
	case ir.MulAdd:
		return s.mulAdd(in, x, y, z)
	case ir.DotHalves:
		return s.compute("vpaddw", kind, z, s.compute("vpmaddubsw", kind, x, y))
	case ir.DotWords:
		return s.dotWords(in, x, y, z)
	case ir.Lookup:
		return s.lookup(x, y, z)
	case ir.ZipLow:
		return s.compute([]string{1: "vpunpcklbw", 2: "vpunpcklwd"}[in.Imm], kind, x, y)
	case ir.ZipHigh:
		return s.compute([]string{1: "vpunpckhbw", 2: "vpunpckhwd"}[in.Imm], kind, x, y)
	case ir.Expand:
		mask := s.compute("kmovq", asm.K, y)
		result := s.compute(expand[in.Imm], kind, x)
		s.maskLast(mask, true)
		return result
	case ir.Floor, ir.Ceil, ir.Round:
		round := roundAVX2
		if s.avx512 {
			round = roundAVX512
		}
		return s.compute(round[in.Type], kind, x, asm.Immediate(roundings[in.Op]))
	case ir.Equal, ir.NotEqual, ir.Less, ir.LessEqual:
		return s.compare(in.Op, s.typeOf(in.Args[0]), x, y)
	case ir.Select:
		return s.blend(in.Type, x, y, z)
	case ir.Convert:
		return s.convert(s.typeOf(in.Args[0]), in.Type, x)
	case ir.Bitcast:
		return x
	case ir.FromHalf:
		return s.fromHalf(in.Args[0])
	case ir.ToHalf:
		return s.toHalf(v, x)
	case ir.Permute:
		return s.permute(x, y, inWords(s.fn.Patterns[in.Imm], in.Type.Size()))
	case ir.Splat:
		return s.compute(broadcast[in.Type.Size()], kind, s.compute("vmovq", asm.XMM, x))
	}
	t := in.Type
	if !s.avx512 && (t == ir.I64 || t == ir.U64) {
		if result, ok := s.composed(in.Op, t, x, y); ok {
			return result
		}
	}
	if t == ir.Mask && !s.avx512 {
		t = ir.U32
	}
	if direct[in.Op][t] == "" {
		return s.unsupported(in)
	}
	return s.compute(direct[in.Op][t], kind, x, s.folded(in.Args[1], y))
}

// composed builds the operations on 64-bit integers that AVX2 has no instruction for.
func (s *selector) composed(op ir.Op, t ir.Type, x, y asm.Operand) (result asm.Operand, ok bool) {
	do := func(mnemonic string, x, y asm.Operand) asm.Operand { return s.compute(mnemonic, x.Kind, x, y) }
	switch {
	case op == ir.PickGreater:
		return s.blend(t, s.compare(ir.Less, t, y, x), x, y), true
	case op == ir.PickLess:
		return s.blend(t, s.compare(ir.Less, t, x, y), x, y), true
	case op == ir.Mul:
		half := s.splat(x.Kind, 8, 32)
		cross := do("vpaddq", do("vpmuludq", do("vpsrlvq", x, half), y), do("vpmuludq", do("vpsrlvq", y, half), x))
		return do("vpaddq", do("vpmuludq", x, y), do("vpsllvq", cross, half)), true
	case op == ir.ShiftRight && t == ir.I64:
		negative := do("vpcmpgtq", s.splat(x.Kind, 8, 0), x)
		return do("vxorps", do("vpsrlvq", do("vxorps", x, negative), y), negative), true
	}
	return result, false
}

// folded takes back the load that has just put v in a register, if nothing else
// needs it, and returns its memory operand. A stream of such instructions keeps
// twice as many cache misses in flight.
func (s *selector) folded(v ir.Value, reg asm.Operand) asm.Operand {
	last := &s.Code[len(s.Code)-1]
	if s.fn.Instrs[v].Op != ir.Load || s.fn.Uses[v] != 1 || last.Op.Name != "vmovups" || last.Args[0] != reg || last.Mask != 0 {
		return reg
	}
	s.Code = s.Code[:len(s.Code)-1]
	return last.Args[1]
}

// mulAdd overwrites the operand that is likeliest to be dead: an accumulator,
// or else the newer factor, as in a polynomial.
func (s *selector) mulAdd(in *ir.Instr, x, y, z asm.Operand) asm.Operand {
	isConstant := func(arg int) bool { return s.fn.Instrs[in.Args[arg]].Op.IsConstant() }
	if !isConstant(2) {
		y = s.folded(in.Args[1], y)
		sum := s.copyOf(z)
		s.emit(addToAddend[in.Type], sum, x, y)
		return sum
	}
	if isConstant(0) || !isConstant(1) && in.Args[1] > in.Args[0] {
		x, y = y, x
	}
	sum := s.copyOf(x)
	s.emit(scaleAndAdd[in.Type], sum, y, z)
	return sum
}

var dotAtoms = map[layouts.Words]string{layouts.BFloat16Pairs: "vdpbf16ps", layouts.Int16Pairs: "vpdpwssd", layouts.ByteQuads: "vpdpbusd"}

func (s *selector) dotWords(in *ir.Instr, x, y, z asm.Operand) asm.Operand {
	if !s.Description().Multiplies(in.Words()) {
		return s.unsupported(in)
	}
	y = s.folded(in.Args[1], y)
	if !s.vnni {
		return s.compute("vpaddd", z.Kind, z, s.compute("vpmaddwd", z.Kind, x, y))
	}
	mnemonic, sum := dotAtoms[in.Words()], s.copyOf(z)
	if !s.avx512 {
		mnemonic = asm.VEX + mnemonic
	}
	s.emit(mnemonic, sum, x, y)
	return sum
}

func (s *selector) compare(op ir.Op, t ir.Type, x, y asm.Operand) asm.Operand {
	switch predicate := asm.Immediate(predicates[op]); {
	case s.avx512:
		return s.compute(compare[t], asm.K, x, y, predicate)
	case t.Is(layouts.Float):
		return s.widenMask(s.compute(compare[t], x.Kind, x, y, predicate))
	}
	// AVX2 compares integers only for equal and for signed greater.
	if t.Is(layouts.Unsigned) {
		sign := s.splat(x.Kind, t.Size(), 1<<(8*t.Size()-1))
		x, y = s.compute("vxorps", x.Kind, x, sign), s.compute("vxorps", x.Kind, y, sign)
	}
	var mask asm.Operand
	switch op {
	case ir.Less:
		mask = s.compute(greaterAVX2[t], x.Kind, y, x)
	case ir.LessEqual:
		mask = s.compute(greaterAVX2[t], x.Kind, x, y)
	default:
		mask = s.compute(equalAVX2[t], x.Kind, x, y)
	}
	if op == ir.NotEqual || op == ir.LessEqual {
		mask = s.compute("vxorps", x.Kind, mask, s.splat(x.Kind, 4, -1))
	}
	return s.widenMask(mask)
}

func (s *selector) widenMask(mask asm.Operand) asm.Operand {
	if mask.Kind == s.full {
		return mask
	}
	return s.convert(ir.I32, ir.I64, mask)
}

func (s *selector) blend(t ir.Type, mask, onTrue, onFalse asm.Operand) asm.Operand {
	if s.avx512 {
		result := s.compute(blend[t.Size()], onTrue.Kind, onFalse, onTrue)
		s.maskLast(mask, false)
		return result
	}
	if onTrue.Kind != s.full {
		mask = s.convert(ir.I64, ir.I32, mask)
	}
	return s.compute("vblendvps", onTrue.Kind, onFalse, onTrue, mask)
}

// maskLast puts the last instruction under a mask.
func (s *selector) maskLast(mask asm.Operand, zero bool) {
	last := &s.Code[len(s.Code)-1]
	last.Mask, last.Zero = mask.Reg, zero
}

func (s *selector) convert(from, to ir.Type, x asm.Operand) asm.Operand {
	kind := s.kind(to)
	switch {
	case from.Is(layouts.Float) && to.Is(layouts.Integer):
		return s.compute("vcvtt"+convertedType[from]+"2"+convertedType[to], kind, x)
	case from.Is(layouts.Float) || to.Is(layouts.Float):
		return s.compute("vcvt"+convertedType[from]+"2"+convertedType[to], kind, x)
	case from.Size() == to.Size():
		return x
	case from.Size() > to.Size():
		evens := s.table(x.Kind, 4, func(i int) int64 { return int64(2 * i) })
		return s.compute("vpermps", x.Kind, evens, x).As(kind)
	case from.Is(layouts.Signed):
		return s.compute("vpmovsxdq", kind, x)
	}
	return s.compute("vpmovzxdq", kind, x)
}
