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

// goOpcodes also fills the library's own tables, which races if done twice.
var goOpcodes = sync.OnceValue(func() map[string]obj.As {
	x86.Linkamd64.Init(newContext())
	byName := map[string]obj.As{"LABEL": obj.ANOP, "JMP": obj.AJMP, "RET": obj.ARET}
	for i, name := range x86.Anames[obj.A_ARCHSPECIFIC:] {
		byName[name] = obj.ABaseAMD64 + obj.A_ARCHSPECIFIC + obj.As(i)
	}
	return byName
})

func newContext() *obj.Link {
	// IsAsm keeps the library from padding jumps, so that the bytes are the listing's.
	return &obj.Link{Arch: &x86.Linkamd64, Headtype: objabi.Hlinux, IsAsm: true}
}

// spareProgs saves garbage, as the library's instructions are large.
var spareProgs = sync.Pool{New: func() any { return new([]obj.Prog) }}

// Assemble returns the machine code of a program, for AVX-512 or else for AVX2.
func Assemble(code []Inst, avx512 bool) ([]byte, error) {
	if len(code) == 0 {
		return nil, errors.New("asm: no instructions")
	}
	var failure error
	context := newContext()
	context.DiagFunc = func(format string, args ...any) { failure = fmt.Errorf("asm: "+format, args...) }
	spare := spareProgs.Get().(*[]obj.Prog)
	progs := slices.Grow(*spare, len(code))[:len(code)]
	defer func() {
		clear(progs)
		*spare = progs[:0]
		spareProgs.Put(spare)
	}()
	labels := map[int64]*obj.Prog{}
	for i := range code {
		if code[i].Op.Name == "label" {
			labels[code[i].Args[0].Value] = &progs[i]
		}
	}
	for i := range code {
		progs[i].Ctxt = context
		if i > 0 {
			progs[i-1].Link = &progs[i]
		}
		err := code[i].check(avx512)
		if err == nil {
			err = code[i].translate(&progs[i], labels)
		}
		if err != nil {
			return nil, fmt.Errorf("asm: %s: %w", strings.TrimSpace(code[i].String()), err)
		}
	}
	symbol := &obj.LSym{Func: &obj.FuncInfo{Text: &progs[0]}}
	x86.Linkamd64.Assemble(context, symbol, context.NewProg)
	if failure != nil {
		return nil, failure
	}
	for i := range code {
		if patch, ok := patches[code[i].Op.Name]; ok {
			symbol.P[int(progs[i].Pc)+patch.at] ^= patch.flip
		} else if tile := code[i].Op.tile; tile != nil {
			tile.patch(symbol.P[progs[i].Pc:])
		} else if code[i].Op.Name == "prefetchw" { // 0F 0D /1, where its stand-in is 0F 18 /1
			bytes := symbol.P[progs[i].Pc:]
			bytes[slices.Index(bytes, 0x0f)+1] = 0x0d
		}
	}
	return symbol.P, nil
}

// translate fills p. Go's syntax has the operands the other way round, apart
// from a comparison's, and the mask just before the destination.
func (in *Inst) translate(p *obj.Prog, labels map[int64]*obj.Prog) error {
	name, args := in.Op.goName, in.Operands()
	if strings.HasPrefix(in.Op.Forms[0], "hw") && args[0].Kind == XMM {
		name += "Y" // the source's width
	}
	if in.Op.IsTile() {
		args = in.Op.tile.operands(in)
	}
	p.As = goOpcodes()[name]
	if len(args) == 1 && args[0].Kind == Label {
		target := labels[args[0].Value]
		if target == nil {
			return errors.New("no such label")
		}
		if target != p {
			p.To.Type = obj.TYPE_BRANCH
			p.To.SetTarget(target)
		}
		return nil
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
