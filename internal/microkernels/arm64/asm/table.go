package asm

import (
	"fmt"
	"strings"
)

type rows = map[string]uint32

// each defines instructions that have the same operands.
func each(table rows, operands string, others ...Field) {
	for name, bits := range table {
		define(name, bits, operands, others...)
	}
}

// arranged defines instructions for vectors of one arrangement, which * stands for and which ends their names.
func arranged(arrangement string, sizeBits uint32, table rows, operands string, others ...Field) {
	for name, bits := range table {
		define(name+"/"+arrangement, bits|sizeBits, strings.ReplaceAll(operands, "*", arrangement), others...)
	}
}

const (
	unary       = "vD.*, vN.*"
	binaryOp    = "vD.*, vN.*, vM.*"
	accumulates = "vA.*, vN.*, vM.*"
)

func init() {
	defineScalars()
	defineMemory()
	defineArithmetic()
	defineDots()
	defineMoves()
}

func defineScalars() {
	Opcodes["label"] = &Opcode{Name: "label", Fields: []Field{{Role: Label}}, format: ".L%d:"}
	define("ret", 0xd65f03c0, "")
	define("b", 0x14000000, ".L?", signed(0, 26).as(Label))
	each(rows{"b.ge": 0x5400000a, "b.lt": 0x5400000b, "b.gt": 0x5400000c}, ".L?", signed(5, 19).as(Label))
	define("mov/x", 0xaa0003e0, "xD, xM")
	define("movz", 0xd2800000, "xD, #?", unsigned(5, 16, 1))
	each(rows{"add/low": 0x91000000, "sub/low": 0xd1000000}, "xD, xN, #?", unsigned(10, 12, 1))
	each(rows{"add/high": 0x91400000, "sub/high": 0xd1400000}, "xD, xN, #?, lsl #12", unsigned(10, 12, 1))
	each(rows{"add": 0x8b000000, "sub": 0xcb000000}, "xD, xN, xM, lsl #?", unsigned(10, 6, 1))
	define("mul", 0x9b007c00, "xD, xN, xM")
	define("lsl", 0xd3400000, "xD, xN, #?", Field{Immediate, 0, 63, 1, func(n uint32) uint32 { return -n&63<<16 | (63-n)<<10 }})
	define("asr", 0x9340fc00, "xD, xN, #?", unsigned(16, 6, 1))
	define("cmp", 0xeb00001f, "xN, xM")
	define("cmp/low", 0xf100001f, "xN, #?", unsigned(10, 12, 1))
	define("csel/lt", 0x9a80b000, "xD, xN, xM, lt")
	define("csel/gt", 0x9a80c000, "xD, xN, xM, gt")
}

// defineMemory gives each access two forms: with an offset that is a multiple of its
// size, and with a short one that is not, whose name comes from Unscaled.
func defineMemory() {
	access := func(name string, bits uint32, size int64, register string) {
		define(name, bits, register+", [xN, #?]", unsigned(10, 12, size))
		define(Unscaled(name), bits&^(1<<24), register+", [xN, #?]", signed(12, 9))
	}
	for i, bits := range []uint32{0x3d000000, 0x7d000000, 0xbd000000, 0xfd000000, 0x3d800000} {
		width := "bhsdq"[i : i+1]
		access("str/"+width, bits, 1<<i, width+"T")
		access("ldr/"+width, bits|1<<22, 1<<i, width+"D")
	}
	access("str/x", 0xf9000000, 8, "xT")
	access("ldr/x", 0xf9400000, 8, "xD")
	access("ldrsw", 0xb9800000, 4, "xD")
	access("prfm", 0xf9800002, 8, "pldl2keep")
}

// Unscaled returns the form of a memory access that takes any offset from −256 to 255.
func Unscaled(name string) string {
	if name == "prfm" {
		return "prfum"
	}
	return name[:2] + "u" + name[2:]
}

func defineArithmetic() {
	for i, lanes := range []string{"4s", "2d"} {
		float, integer, width := uint32(i)<<22, uint32(2+i)<<22, int64(32)<<i
		arranged(lanes, float, rows{"fadd": 0x4e20d400, "fsub": 0x4ea0d400, "fmul": 0x6e20dc00, "fdiv": 0x6e20fc00, "fmax": 0x4e20f400,
			"fmin": 0x4ea0f400, "fcmeq": 0x4e20e400, "fcmge": 0x6e20e400, "fcmgt": 0x6ea0e400}, binaryOp)
		arranged(lanes, float, rows{"fmla": 0x4e20cc00}, accumulates)
		arranged(lanes, float, rows{"fsqrt": 0x6ea1f800, "frintn": 0x4e218800, "frintm": 0x4e219800, "frintp": 0x4ea18800,
			"scvtf": 0x4e21d800, "ucvtf": 0x6e21d800, "fcvtzs": 0x4ea1b800, "fcvtzu": 0x6ea1b800}, unary)
		arranged(lanes, integer, rows{"add": 0x4e208400, "sub": 0x6e208400, "sshl": 0x4e204400, "ushl": 0x6e204400, "cmeq": 0x6e208c00,
			"cmgt": 0x4e203400, "cmge": 0x4e203c00, "cmhi": 0x6e203400, "cmhs": 0x6e203c00}, binaryOp)
		arranged(lanes, integer, rows{"neg": 0x6e20b800}, unary)
		arranged(lanes, uint32(width)<<16, rows{"shl": 0x4f005400}, unary+", #?", unsigned(16, 5+i, 1))
		arranged(lanes, uint32(2*width)<<16, rows{"sshr": 0x4f000400, "ushr": 0x6f000400}, unary+", #?",
			Field{Immediate, 1, width, 1, func(n uint32) uint32 { return -n << 16 }})
	}
	arranged("4s", 0, rows{"mul": 0x4ea09c00, "addp": 0x4ea0bc00, "smax": 0x4ea06400, "umax": 0x6ea06400, "smin": 0x4ea06c00, "umin": 0x6ea06c00}, binaryOp)
	arranged("16b", 0, rows{"and": 0x4e201c00, "orr": 0x4ea01c00, "eor": 0x6e201c00}, binaryOp)
	arranged("16b", 0, rows{"bsl": 0x6e601c00, "bit": 0x6ea01c00, "bif": 0x6ee01c00}, accumulates)
	arranged("16b", 0, rows{"not": 0x6e205800}, unary)
	define("umull", 0x2ea0c000, "vD.2d, vN.2s, vM.2s")
	define("umlal", 0x2ea08000, "vA.2d, vN.2s, vM.2s")
	define("uaddlp", 0x6ea02800, "vD.2d, vN.4s")
	define("umaxv", 0x6eb0a800, "sD, vN.4s")
}

// defineDots has the multiplications that accumulate. A form that ends in /lane takes one
// lane of its last register for all of them.
func defineDots() {
	word := scattered(21, 11)
	define("fmla/4s/lane", 0x4f801000, "vA.4s, vN.4s, vM.s[?]", word)
	define("fmla/2d/lane", 0x4fc01000, "vA.2d, vN.2d, vM.d[?]", scattered(11))
	each(rows{"sdot": 0x4e809400, "udot": 0x6e809400, "usdot": 0x4e809c00}, "vA.4s, vN.16b, vM.16b")
	each(rows{"sdot/lane": 0x4f80e000, "udot/lane": 0x6f80e000, "usdot/lane": 0x4f80f000, "sudot/lane": 0x4f00f000}, "vA.4s, vN.16b, vM.4b[?]", word)
	define("bfdot", 0x6e40fc00, "vA.4s, vN.8h, vM.8h")
	define("bfdot/lane", 0x4f40f000, "vA.4s, vN.8h, vM.2h[?]", word)
	define("fmlal", 0x4e20ec00, "vA.4s, vN.4h, vM.4h")
	define("fmlal/lane", 0x4f800000, "vA.4s, vN.4h, vH.h[?]", scattered(20, 21, 11))
	define("smull", 0x0e60c000, "vD.4s, vN.4h, vM.4h")
	define("smull2", 0x4e60c000, "vD.4s, vN.8h, vM.8h")
}

func defineMoves() {
	define("mov/v", 0x4ea01c00, "vD.16b, vB.16b")
	define("movi", 0x6f00e400, "vD.2d, #0")
	define("fmov", 0x1e260000, "wD, sN")
	define("dup/4s", 0x4e040c00, "vD.4s, wN")
	define("dup/2d", 0x4e080c00, "vD.2d, xN")
	for i, lanes := range []string{"16b", "8h", "4s", "2d"} {
		width := lanes[len(lanes)-1:]
		lane := unsigned(17+i, 4-i, 1)
		define("dup/"+width, 0x4e000400|1<<(16+i), fmt.Sprintf("vD.%s, vN.%s[?]", lanes, width), lane)
		define("ins/"+width, 0x6e000400|1<<(16+i), fmt.Sprintf("vA.%s[?], vN.%[1]s[?]", width), lane, unsigned(11+i, 4-i, 1))
	}
	// Widening and narrowing moves are named for the narrow side.
	for i, pair := range [][2]string{{"8b", "8h"}, {"4h", "4s"}, {"2s", "2d"}} {
		narrow, widens, narrows := pair[0], "vD."+pair[1]+", vN.*", "vD.*, vN."+pair[1]
		arranged(narrow, 8<<i<<16, rows{"sxtl": 0x0f00a400, "uxtl": 0x2f00a400}, widens)
		arranged(narrow, uint32(i)<<22, rows{"xtn": 0x0e212800}, narrows)
		if i > 0 {
			arranged(narrow, uint32(i-1)<<22, rows{"fcvtl": 0x0e217800}, widens)
			arranged(narrow, uint32(i-1)<<22, rows{"fcvtn": 0x0e216800}, narrows)
		}
	}
	arranged("4s", 0, rows{"uzp1": 0x4e801800, "trn1": 0x4e802800, "zip1": 0x4e803800, "uzp2": 0x4e805800, "trn2": 0x4e806800, "zip2": 0x4e807800}, binaryOp)
	for arrangement, size := range map[string]uint32{"16b": 0, "8h": 1, "2d": 3} {
		arranged(arrangement, size<<22, rows{"zip1": 0x4e003800, "zip2": 0x4e007800}, binaryOp)
	}
	arranged("4s", 0, rows{"rev64": 0x4ea00800}, unary)
	define("ext", 0x6e000000, "vD.16b, vN.16b, vM.16b, #?", unsigned(11, 4, 1))
	define("tbl", 0x4e000000, "vD.16b, {vN.16b}, vM.16b")
	define("tbx", 0x4e001000, "vA.16b, {vN.16b}, vM.16b")
}
