// Package asm is the typed face of the x86-64 assembler. It takes a list of
// instructions, checks every operand, and returns machine code or a listing that
// GNU as accepts.
package asm

import (
	"fmt"
	"strings"
)

// Kind is the kind of an operand.
type Kind uint8

// The kinds of operand.
const (
	GPR Kind = iota + 1 // a 64-bit general register
	XMM
	YMM
	ZMM
	K   // an AVX-512 mask register
	TMM // an AMX tile
	Mem
	Imm
	Label
)

// The general registers, by their numbers in the encoding.
const (
	RAX int32 = iota
	RCX
	RDX
	RBX
	RSP
	RBP
	RSI
	RDI
	R8
	R9
	R10
	R11
	R12
	R13
	R14
	R15
)

// Operand is a register, the memory at Reg + Index·Scale + Value, an immediate
// or a label.
type Operand struct {
	Kind  Kind
	Scale uint8 // 0 if there is no index
	Reg   int32
	Index int32
	Value int64
}

// Register returns a register operand.
func Register(kind Kind, n int32) Operand { return Operand{Kind: kind, Reg: n} }

// At returns the memory at a general register plus a displacement.
func At(base int32, displacement int) Operand {
	return Operand{Kind: Mem, Reg: base, Value: int64(displacement)}
}

// Immediate returns an immediate operand.
func Immediate(value int64) Operand { return Operand{Kind: Imm, Value: value} }

// As returns the same register with another width.
func (o Operand) As(kind Kind) Operand { return Register(kind, o.Reg) }

// IsVector reports whether k is a vector register.
func (k Kind) IsVector() bool { return k >= XMM && k <= ZMM }

// IsRegister reports whether k is a register, other than a tile.
func (k Kind) IsRegister() bool { return k >= GPR && k <= K }

// Bytes returns the width of a vector register.
func (k Kind) Bytes() int { return 16 << (k - XMM) }

// Half returns the register that holds half of a vector register.
func (k Kind) Half() Kind { return max(k-1, XMM) }

// Inst is an instruction. Its operands are in Intel's order, destination first.
type Inst struct {
	Op   *Opcode
	Args [4]Operand
	Mask int32 // the register that masks the destination, or 0
	Zero bool  // masked lanes are zeroed, not kept
}

// New returns an instruction. It panics if the table lacks the mnemonic.
func New(mnemonic string, args ...Operand) Inst {
	in := Inst{Op: opcodes[mnemonic]}
	if in.Op == nil {
		panic("asm: unknown instruction " + mnemonic)
	}
	copy(in.Args[:], args)
	return in
}

// Operands returns the operands that are present.
func (in *Inst) Operands() []Operand {
	n := 0
	for n < len(in.Args) && in.Args[n].Kind != 0 {
		n++
	}
	return in.Args[:n]
}

// String prints the instruction in GNU as's Intel syntax.
func (in Inst) String() string {
	if in.Op.Name == "label" {
		return in.Args[0].String() + ":"
	}
	var args []string
	for _, arg := range in.Operands() {
		args = append(args, arg.String())
	}
	if in.Mask != 0 {
		args[0] += fmt.Sprintf("{k%d}", in.Mask)
	}
	if in.Zero {
		args[0] += "{z}"
	}
	return strings.TrimRight("\t"+strings.Replace(in.Op.Name, VEX, VEX+" ", 1)+" "+strings.Join(args, ", "), " ")
}

func (o Operand) String() string {
	switch o.Kind {
	case GPR:
		if o.Reg >= 0 && o.Reg < R8 {
			return [...]string{"rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"}[o.Reg]
		}
		return fmt.Sprint("r", o.Reg)
	case Mem:
		index := ""
		if o.Scale != 0 {
			index = fmt.Sprintf("+%v*%d", Register(GPR, o.Index), o.Scale)
		}
		return fmt.Sprintf("[%v%s%+d]", o.As(GPR), index, o.Value)
	case Imm:
		return fmt.Sprint(o.Value)
	case Label:
		return fmt.Sprint(".L", o.Value)
	}
	return fmt.Sprint([...]string{XMM: "xmm", YMM: "ymm", ZMM: "zmm", K: "k", TMM: "tmm"}[o.Kind], o.Reg)
}

// Listing prints a program as a source file for GNU as.
func Listing(code []Inst) string {
	var text strings.Builder
	text.WriteString("\t.intel_syntax noprefix\n")
	for _, in := range code {
		fmt.Fprintln(&text, in)
	}
	return text.String()
}
