package arm64

import (
	"math/bits"

	"github.com/kiln/kiln/internal/microkernels/arm64/asm"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/isel"
)

// lowBits are those that an immediate holds. An addition may also take the next twelve.
const lowBits = 1<<12 - 1

// literal returns a constant index, or the bits of a vector whose lanes are one constant.
func (s *selector) literal(v ir.Value) (n int64, ok bool) {
	return s.fn.Instrs[v].Imm, s.fn.Instrs[v].Op == ir.Const
}

func (s *selector) Constant(in *ir.Instr) reg {
	switch {
	case in.Type == ir.Index:
		return s.number(in.Imm)
	case in.Op == ir.LaneMask:
		return s.table(vectorBytes/s.fn.Lanes, func(i int) int64 { return -(in.Imm >> i & 1) })
	case in.Op == ir.Ramp:
		return s.table(in.Type.Size(), func(i int) int64 { return int64(i) * in.Imm })
	}
	return s.splat(in.Type.Size(), in.Imm)
}

// table returns a vector whose lanes, of the given size, hold what lane returns.
func (s *selector) table(size int, lane func(i int) int64) reg {
	return s.Hoisted(vectors, asm.New("ldr/q", 0, constantsRegister, int32(s.Pooled(isel.Table(vectorBytes, size, lane)))))
}

func (s *selector) splat(size int, bits int64) reg {
	if bits == 0 {
		return s.Hoisted(vectors, asm.New("movi", 0))
	}
	return s.table(size, func(int) int64 { return bits })
}

func (s *selector) number(n int64) reg { return s.Hoisted(general, s.loadOf(0, n)) }

// loadOf returns the instruction that puts n in a general register.
func (s *selector) loadOf(to reg, n int64) asm.Inst {
	if asm.Fits("movz", n) {
		return asm.New("movz", to, int32(n))
	}
	return asm.New("ldr/x", to, constantsRegister, int32(s.Pooled(isel.Table(8, 8, func(int) int64 { return n }))))
}

// adding returns the instruction that adds n to a register, and its last operand.
func (s *selector) adding(n int64) (name string, amount int32) {
	name, size := "add", n
	if n < 0 {
		name, size = "sub", -n
	}
	switch {
	case size&^lowBits == 0:
		return name + "/low", int32(size)
	case size&^(lowBits<<12) == 0:
		return name + "/high", int32(size >> 12)
	}
	return "add", s.number(n)
}

func (s *selector) plus(x reg, n int64) reg {
	name, amount := s.adding(n)
	return s.shared(ir.Index, name, x, amount)
}

func (s *selector) scalar(in *ir.Instr) reg {
	x := s.Register(in.Args[0])
	do := func(name string, args ...int32) reg { return s.into(s.Fresh(ir.Index), name, args...) }
	switch n, known := s.literal(in.Args[1]); {
	case known && in.Op == ir.Add:
		return s.plus(x, n)
	case known && in.Op == ir.Mul && bits.OnesCount64(uint64(n)) == 1:
		return do("lsl", x, int32(bits.TrailingZeros64(uint64(n))))
	case known && in.Op == ir.ShiftRight:
		return do("asr", x, int32(min(uint64(n), 63)))
	}
	y := s.Register(in.Args[1])
	switch in.Op {
	case ir.Add, ir.Sub, ir.Mul:
		return do(in.Op.String(), x, y)
	case ir.PickGreater:
		s.emit("cmp", x, y)
		return do("csel/gt", x, y)
	case ir.PickLess:
		s.emit("cmp", x, y)
		return do("csel/lt", x, y)
	}
	return s.unsupported(in)
}
