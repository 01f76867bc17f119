package asm

import (
	"errors"
	"math"
	"slices"
	"strings"
)

// ErrNeedsAVX512 is the cause when AVX2 code holds an instruction that only AVX-512 has.
var ErrNeedsAVX512 = errors.New("needs AVX-512")

// check refuses what the underlying assembler would drop, wrap, or silently turn
// into an instruction that the CPU lacks.
func (in *Inst) check(avx512 bool) error {
	args := in.Operands()
	wide := in.Mask != 0 // only EVEX can encode it
	for _, arg := range args {
		if !arg.valid() {
			return errors.New("an operand is out of range")
		}
		wide = wide || arg.Kind == ZMM || arg.Kind.IsVector() && arg.Reg > 15
	}
	if in.Mask < 0 || in.Mask > 7 || in.Zero && (in.Mask == 0 || !args[0].Kind.IsVector()) {
		return errors.New("bad masking")
	}
	for _, form := range in.Op.Forms {
		if !fits(strings.TrimSuffix(strings.TrimSuffix(form, "!"), "-"), args) || wide && strings.HasSuffix(form, "-") {
			continue
		}
		if !avx512 && (wide || strings.HasSuffix(form, "!")) {
			return ErrNeedsAVX512
		}
		return nil
	}
	return errors.New("the operands fit no form")
}

func (o Operand) valid() bool {
	switch {
	case o.Kind == Mem:
		scaled := o.Scale == 1 || o.Scale == 2 || o.Scale == 4 || o.Scale == 8
		return o.As(GPR).valid() && FitsInt32(o.Value) &&
			(o.Scale == 0 || scaled && o.Index != RSP && Register(GPR, o.Index).valid())
	case o.Kind.IsRegister() || o.Kind == TMM:
		return o.Reg >= 0 && o.Reg < [...]int32{GPR: 16, XMM: 32, YMM: 32, ZMM: 32, K: 8, TMM: 8}[o.Kind]
	}
	return true
}

// FitsInt32 reports whether a value can be a displacement or a plain immediate.
func FitsInt32(value int64) bool { return value >= math.MinInt32 && value <= math.MaxInt32 }

func fits(form string, args []Operand) bool {
	if len(form) != len(args) {
		return false
	}
	var width Kind
	for i, arg := range args {
		if form[i] == 'v' || form[i] == 'w' {
			width = arg.Kind
		}
	}
	for i, arg := range args {
		var ok bool
		switch kind := arg.Kind; form[i] {
		case 'v':
			ok = kind == width && kind.IsVector()
		case 'w':
			ok = kind == width && (kind == YMM || kind == ZMM)
		case 'h':
			ok = kind == width.Half()
		case 'x':
			ok = kind == XMM
		case 'r':
			ok = kind == GPR
		case 'k':
			ok = kind == K
		case 'm':
			ok = kind == Mem
		case 't': // no tile may be named twice
			ok = kind == TMM && !slices.Contains(args[:i], arg)
		case 's':
			ok = kind == Mem && arg.Scale != 0
		case 'l':
			ok = kind == Label
		case 'b':
			ok = kind == Imm && arg.Value >= 0 && arg.Value <= math.MaxUint8
		case 'i':
			ok = kind == Imm && FitsInt32(arg.Value)
		case 'q':
			ok = kind == Imm
		}
		if !ok {
			return false
		}
	}
	return true
}
