package asm

// The assembler knows no AMX. Each of those instructions is laid out as a VEX
// VPMULLD on XMM registers is, and differs only in its implied prefix and opcode.
const tileStandIn = "VPMULLD"

// The implied prefixes.
const (
	noPrefix byte = iota
	prefix66
	prefixF3
	prefixF2
)

// none stands for a field that holds no operand, and is encoded as register 0 would be.
const none = len(Inst{}.Args) - 1

type tileEncoding struct {
	prefix, opcode byte
	reg, vvvv, rm  int // the operand in each field
}

var tileEncodings = map[string]tileEncoding{
	"ldtilecfg":   {noPrefix, 0x49, none, none, 0},
	"tilerelease": {noPrefix, 0x49, none, none, none},
	"tilezero":    {prefixF2, 0x49, 0, none, none},
	"tileloadd":   {prefixF2, 0x4b, 0, none, 1},
	"tileloaddt1": {prefix66, 0x4b, 0, none, 1},
	"tilestored":  {prefixF3, 0x4b, 1, none, 0},
	"tdpbf16ps":   {prefixF3, 0x5c, 0, 2, 1},
	"tdpfp16ps":   {prefixF2, 0x5c, 0, 2, 1},
	"tdpbssd":     {prefixF2, 0x5e, 0, 2, 1},
	"tdpbsud":     {prefixF3, 0x5e, 0, 2, 1},
	"tdpbusd":     {prefix66, 0x5e, 0, 2, 1},
	"tdpbuud":     {noPrefix, 0x5e, 0, 2, 1},
}

// IsTile reports whether the instruction is one of AMX's.
func (op *Opcode) IsTile() bool { return op.tile != nil }

// operands returns those that the stand-in takes.
func (e *tileEncoding) operands(in *Inst) []Operand {
	args := []Operand{in.Args[e.reg], in.Args[e.vvvv], in.Args[e.rm]}
	for i, arg := range args {
		if arg.Kind != Mem {
			args[i] = arg.As(XMM)
		}
	}
	return args
}

// patch turns the stand-in's bytes into the instruction's.
func (e *tileEncoding) patch(code []byte) { code[2], code[3] = code[2]&^3|e.prefix, e.opcode }
