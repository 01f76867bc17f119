package asm

import (
	"maps"
	"slices"
	"strings"

	"github.com/twitchyliquid64/golang-asm/obj"
)

// Effect says what an instruction does to its first operand, if that is a
// register. It only reads the others.
type Effect uint8

// The effects.
const (
	Writes Effect = iota
	Updates
	Reads
)

// Opcode is a row of the instruction table.
type Opcode struct {
	Name   string
	Effect Effect
	// Forms are the operand lists that it takes, a letter to an operand:
	//
	//	v  a vector register, of one width throughout    r  a general register
	//	h  a vector register of half that, or XMM        k  a mask register
	//	x  an XMM register                               m  memory
	//	w  as v, but not XMM                             l  a label
	//	b  an immediate byte     i  32 bits, signed      q  64 bits
	//	t  a tile                s  memory with an index, which is a stride
	//
	// A form that only AVX-512 has ends in "!", and one that it lacks, in "-".
	Forms   []string
	goName  string
	tile    *tileEncoding
	change  change
	numbers [2]obj.As // the library's, for goName and for its form with a Y
}

var table = []struct {
	names, forms string
	effect       Effect
}{
	{"label jmp jl jg jge", "l-", Reads},
	{"ret vzeroupper", "-", Reads},
	{"mov=MOVQ", "rr- rm- mr- rq-", Writes},
	{"lea=LEAQ movsxd=MOVLQSX", "rm-", Writes},
	{"add=ADDQ sub=SUBQ and=ANDQ", "rr- ri-", Updates},
	{"imul=IMULQ cmovg=CMOVQGT cmovl=CMOVQLT", "rr-", Updates},
	{"popcnt=POPCNTQ tzcnt=TZCNTQ", "rr-", Writes},
	{"sar=SARQ shl=SHLQ", "rb-", Updates},
	{"cmp=CMPQ", "rr- ri-", Reads},
	{"prefetcht0 prefetcht1 prefetchw=PREFETCHT0", "m-", Reads},

	{"vmovaps", "vv", Writes},
	{"vmovups", "vm mv", Writes},
	{"vmovdqu16", "vm! mv!", Writes},
	{"vmovss vmovsd", "xm mx", Writes},
	{"vmovq", "xr", Writes},
	{"vmaskmovps", "vvm- mvv-", Writes},
	{"vbroadcastss", "vm vx", Writes},
	{"vbroadcastsd", "wm wx", Writes},
	{"vpbroadcastb vpbroadcastw", "vm", Writes},
	{"vpmovzxbd vpmovsxbd", "vm vx", Writes},
	{"vpmovzxwd vpmovsxwd vcvtph2ps", "vm vh", Writes},
	{"vcvtps2ph", "mvb hvb", Writes},
	{"vpmovdb", "mv!", Writes},
	{"vpmovdw", "mv! hv!", Writes},
	{"vpinsrb", "xxmb", Writes},
	{"vpextrb", "mxb", Writes},
	{"vpshufb", "vvv-", Writes},
	{"vpunpcklbw vpunpckhbw vpunpcklwd vpunpckhwd", "vvv", Writes},
	{"vshufps", "vvvb", Writes},
	{"vblendps", "vvvb-", Writes},
	{"vperm2f128", "wwwb-", Writes},
	{"vpermt2ps", "www!", Updates},
	{"vpermps", "www", Writes},
	{"vpexpandb vpexpandw vpexpandd", "vv!", Writes},
	{"vpermilps", "vvv", Writes},
	{"vshuff32x4", "wwwb!", Writes},
	{"vblendvps", "vvvv-", Writes},
	{"vblendmps vblendmpd", "vvv!", Writes},

	{"vaddps vaddpd vsubps vsubpd vmulps vmulpd vdivps vdivpd vmaxps vmaxpd vminps vminpd", "vvv vvm", Writes},
	{"vandps vorps vxorps vpaddd vpaddq vpsubd vpsubq vpmulld vpmaxsd vpmaxud vpminsd vpminud", "vvv vvm", Writes},
	{"vpsllvd vpsllvq vpsrlvd vpsrlvq vpsravd vpmuludq", "vvv vvm", Writes},
	{"vpslld vpsrld vpsrad", "vvb", Writes},
	{"vpmullq vpmaxsq vpmaxuq vpminsq vpminuq vpsravq", "vvv! vvm!", Writes},
	{"vfmadd213ps vfmadd213pd vfmadd231ps vfmadd231pd", "vvv vvm", Updates},
	{"vpmaddwd", "vvv vvm", Writes},
	{"vpmaddubsw vpaddw", "vvv", Writes},
	{"vpdpbusd vpdpwssd vdpbf16ps=VPDPWSSD", "vvv! vvm!", Updates},
	{"{vex}vpdpbusd=VPMULLD {vex}vpdpwssd=VPMULLD", "vvv- vvm-", Updates},
	{"vsqrtps vsqrtpd", "vv", Writes},
	{"vroundps vroundpd", "vvb-", Writes},
	{"vrndscaleps vrndscalepd", "vvb!", Writes},

	{"vcmpps vcmppd", "vvvb- kvvb!", Writes},
	{"vpcmpeqd vpcmpeqq vpcmpgtd vpcmpgtq", "vvv-", Writes},
	{"vpcmpd vpcmpud vpcmpq vpcmpuq", "kvvb!", Writes},
	{"kmovw", "kk! km! mk!", Writes},
	{"kmovq", "rk! kr!", Writes},
	{"vmovmskps vmovmskpd", "rv-", Writes},
	{"kandw korw kxorw", "kkk!", Writes},

	{"vcvtdq2ps vcvttps2dq", "vv", Writes},
	{"vcvtdq2pd vcvtps2pd vpmovsxdq vpmovzxdq", "wh", Writes},
	{"vcvtpd2ps vcvttpd2dq", "hw", Writes},
	{"vcvtudq2ps vcvttps2udq vcvtqq2pd vcvtuqq2pd vcvttpd2qq vcvttpd2uqq", "vv!", Writes},
	{"vcvtudq2pd vcvttps2qq vcvttps2uqq", "wh!", Writes},
	{"vcvtqq2ps vcvtuqq2ps vcvttpd2udq", "hw!", Writes},

	{"ldtilecfg", "m-", Reads},
	{"tilerelease", "-", Reads},
	{"tilezero", "t-", Writes},
	{"tileloadd tileloaddt1", "ts-", Writes},
	{"tilestored", "st-", Writes},
	{"tdpbf16ps tdpfp16ps tdpbssd tdpbsud tdpbusd tdpbuud", "ttt-", Updates},
}

// VEX starts the names of AVX-VNNI's instructions, which are otherwise those of AVX-512's.
const VEX = "{vex}"

// The assembler lacks these instructions. The table gives each the name of one
// with the same operands and layout, whose encoding is then changed in one byte.
var patches = map[string]change{
	"vdpbf16ps":      {2, 0b01 ^ 0b10}, // the implied prefix is F3, not 66
	VEX + "vpdpbusd": {3, 0x40 ^ 0x50}, // the opcode
	VEX + "vpdpwssd": {3, 0x40 ^ 0x52},
}

type change struct {
	at   int
	flip byte
}

var opcodes = func() map[string]*Opcode {
	all := map[string]*Opcode{}
	for _, row := range table {
		for name := range strings.FieldsSeq(row.names) {
			name, goName, renamed := strings.Cut(name, "=")
			if !renamed {
				goName = strings.ToUpper(name)
			}
			all[name] = &Opcode{Name: name, Effect: row.effect, Forms: strings.Fields(row.forms), goName: goName, change: patches[name]}
			if encoding, ok := tileEncodings[name]; ok {
				all[name].goName, all[name].tile = tileStandIn, &encoding
			}
		}
	}
	return all
}()

// Opcodes returns the whole table, in order of name.
func Opcodes() []*Opcode {
	return slices.SortedFunc(maps.Values(opcodes), func(x, y *Opcode) int { return strings.Compare(x.Name, y.Name) })
}
