package asm

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/twitchyliquid64/golang-asm/obj"
	"github.com/twitchyliquid64/golang-asm/obj/x86"
	"github.com/twitchyliquid64/golang-asm/objabi"
)

// numberOpcodes also fills the library's own tables, which races if done twice.
var numberOpcodes = sync.OnceFunc(func() {
	x86.Linkamd64.Init(newContext())
	byName := map[string]obj.As{"RET": obj.ARET}
	for i, name := range x86.Anames[obj.A_ARCHSPECIFIC:] {
		byName[name] = obj.ABaseAMD64 + obj.A_ARCHSPECIFIC + obj.As(i)
	}
	for _, op := range opcodes {
		op.numbers = [2]obj.As{byName[op.goName], byName[op.goName+"Y"]}
	}
})

func newContext() *obj.Link {
	// IsAsm keeps the library from padding jumps, so that the bytes are the listing's.
	return &obj.Link{Arch: &x86.Linkamd64, Headtype: objabi.Hlinux, IsAsm: true}
}

// An encoder hands the library a few instructions at a time, as its own are large. It gets no
// jumps, since it encodes all that it has again whenever one of those turns out to be long.
type encoder struct {
	context *obj.Link
	progs   [64]obj.Prog
	middles [64][3]obj.Addr // each one's operands between the first and the last
	text    []byte
	failure error
}

var encoders = sync.Pool{New: func() any {
	numberOpcodes()
	e := &encoder{context: newContext()}
	e.context.DiagFunc = func(format string, args ...any) { e.failure = fmt.Errorf("asm: "+format, args...) }
	return e
}}

// Assemble returns the machine code of a program, for AVX-512 or else for AVX2.
func Assemble(code []Inst, avx512 bool) ([]byte, error) {
	if len(code) == 0 {
		return nil, errors.New("asm: no instructions")
	}
	e, l := encoders.Get().(*encoder), layout{labels: map[int64]place{}}
	defer encoders.Put(e)
	e.text, e.failure = e.text[:0], nil
	done := 0
	for i := range code {
		in := &code[i]
		if err := in.check(avx512); err != nil {
			return nil, in.blame(err)
		}
		if in.Args[0].Kind == Label {
			e.encode(code[done:i])
			l.add(in, len(e.text))
			done = i + 1
		}
	}
	if e.encode(code[done:]); e.failure != nil {
		return nil, e.failure
	}
	return l.join(e.text)
}

func (in *Inst) blame(err error) error {
	return fmt.Errorf("asm: %s: %w", strings.TrimSpace(in.String()), err)
}

// encode adds instructions that have no label to the text.
func (e *encoder) encode(code []Inst) {
	for batch := range slices.Chunk(code, len(e.progs)) {
		for i := range batch {
			p := &e.progs[i]
			if *p = (obj.Prog{Ctxt: e.context, RestArgs: e.middles[i][:0]}); i > 0 {
				e.progs[i-1].Link = p
			}
			if err := batch[i].translate(p); err != nil {
				e.failure = batch[i].blame(err)
			}
		}
		symbol := obj.LSym{Func: &obj.FuncInfo{Text: &e.progs[0]}}
		if x86.Linkamd64.Assemble(e.context, &symbol, e.context.NewProg); e.failure != nil {
			return
		}
		for i := range batch {
			batch[i].Op.patch(symbol.P[e.progs[i].Pc:])
		}
		e.text = append(e.text, symbol.P...)
	}
}

// patch turns the bytes of a stand-in into those of the instruction.
func (op *Opcode) patch(code []byte) {
	if op.change.flip != 0 {
		code[op.change.at] ^= op.change.flip
	} else if op.tile != nil {
		op.tile.patch(code)
	} else if op.Name == "prefetchw" { // 0F 0D /1, where its stand-in is 0F 18 /1
		code[slices.Index(code, 0x0f)+1] = 0x0d
	}
}

// translate fills p. Go's syntax has the operands the other way round, apart
// from a comparison's, and the mask just before the destination.
func (in *Inst) translate(p *obj.Prog) error {
	args := in.Operands()
	if p.As = in.Op.numbers[0]; strings.HasPrefix(in.Op.Forms[0], "hw") && args[0].Kind == XMM {
		p.As = in.Op.numbers[1] // the source's width
	}
	if in.Op.IsTile() {
		args = in.Op.tile.operands(in)
	}
	var room [len(in.Args) + 1]Operand
	args = append(room[:0], args...)
	if in.Mask != 0 {
		args = slices.Insert(args, 1, Register(K, in.Mask))
	}
	if in.Op.Name != "cmp" {
		slices.Reverse(args)
	}
	for i, arg := range args {
		switch i {
		case 0:
			p.From = arg.address()
		case len(args) - 1:
			p.To = arg.address()
		default:
			p.RestArgs = append(p.RestArgs, arg.address())
		}
	}
	if len(p.RestArgs) == 0 {
		p.RestArgs = nil
	}
	if in.Zero {
		return x86.ParseSuffix(p, "Z")
	}
	return nil
}

func (o Operand) address() obj.Addr {
	switch o.Kind {
	case Imm:
		return obj.Addr{Type: obj.TYPE_CONST, Offset: o.Value}
	case Mem:
		a := obj.Addr{Type: obj.TYPE_MEM, Reg: x86.REG_AX + int16(o.Reg), Offset: o.Value}
		if o.Scale != 0 {
			a.Index, a.Scale = x86.REG_AX+int16(o.Index), int16(o.Scale)
		}
		return a
	}
	first := [...]int16{GPR: x86.REG_AX, XMM: x86.REG_X0, YMM: x86.REG_Y0, ZMM: x86.REG_Z0, K: x86.REG_K0}[o.Kind]
	return obj.Addr{Type: obj.TYPE_REG, Reg: first + int16(o.Reg)}
}
