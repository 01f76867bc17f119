package x86sim

import (
	"encoding/binary"
	"math/bits"
	"strings"

	"github.com/kiln/kiln/internal/microkernels/x86/asm"
)

// flags keeps what the signed conditions read.
type flags struct {
	defined    bool
	zero, less bool // ZF, and SF ≠ OF
}

// conditions are the suffixes of jumps and conditional moves.
var conditions = map[string]func(flags) bool{
	"e":  func(f flags) bool { return f.zero },
	"ne": func(f flags) bool { return !f.zero },
	"l":  func(f flags) bool { return f.less },
	"ge": func(f flags) bool { return !f.less },
	"le": func(f flags) bool { return f.less || f.zero },
	"g":  func(f flags) bool { return !f.less && !f.zero },
}

func (m *machine) holds(condition func(flags) bool) bool {
	if !m.defined {
		panic("the flags are undefined")
	}
	return condition(m.flags)
}

// arithmetic holds the instructions that combine their two operands and set the flags.
var arithmetic = map[string]func(x, y int64) (int64, flags){
	"add": func(x, y int64) (int64, flags) {
		sum := x + y
		overflow := (x^sum)&(y^sum) < 0
		return sum, flags{true, sum == 0, sum < 0 != overflow}
	},
	"and":  func(x, y int64) (int64, flags) { return x & y, flags{true, x&y == 0, x&y < 0} },
	"sub":  subtract,
	"cmp":  subtract,
	"imul": func(x, y int64) (int64, flags) { return x * y, flags{} },
	"shl":  func(x, y int64) (int64, flags) { return x << (y & 63), flags{} },
	"sar":  func(x, y int64) (int64, flags) { return x >> (y & 63), flags{} },
}

func subtract(x, y int64) (int64, flags) { return x - y, flags{true, x == y, x < y} }

var maskLogic = map[string]func(x, y uint64) uint64{"kandw": and[uint64], "korw": or[uint64], "kxorw": xor[uint64]}

// decodeScalar decodes an instruction that computes no vector, or returns nil.
func decodeScalar(in asm.Inst, labels map[int64]int) step {
	name, to, x, y := in.Op.Name, in.Args[0], in.Args[1], in.Args[2]
	destination := labels[to.Value]
	switch name {
	case "label", "prefetcht0", "prefetcht1", "prefetcht2", "prefetchnta", "prefetchw":
		return func(*machine) {}
	case "ret":
		return func(m *machine) { m.next = returned }
	case "jmp":
		return func(m *machine) { m.next = destination }
	case "vzeroupper":
		return func(m *machine) {
			for i := range 16 {
				clear(m.vectors[i].bytes()[16:])
			}
		}
	case "mov", "kmovq":
		return func(m *machine) { m.set(to, 8, m.get(x, 8)) }
	case "kmovw":
		return func(m *machine) { m.set(to, 2, m.get(x, 2)) }
	case "vmovmskps":
		return func(m *machine) { m.set(to, 8, m.vectors[x.Reg].signs(x.Kind.Bytes()/4, 4)) }
	case "vmovmskpd":
		return func(m *machine) { m.set(to, 8, m.vectors[x.Reg].signs(x.Kind.Bytes()/8, 8)) }
	case "popcnt":
		return func(m *machine) {
			ones := bits.OnesCount64(m.get(x, 8))
			m.set(to, 8, uint64(ones))
			m.flags = flags{true, ones == 0, false}
		}
	case "tzcnt":
		return func(m *machine) {
			m.set(to, 8, uint64(bits.TrailingZeros64(m.get(x, 8))))
			m.flags = flags{}
		}
	case "movsxd":
		return func(m *machine) { m.set(to, 8, uint64(int32(m.get(x, 4)))) }
	case "lea":
		return func(m *machine) { m.set(to, 8, m.address(x)) }
	}
	if f := arithmetic[name]; f != nil {
		keep := name != "cmp"
		return func(m *machine) {
			var result int64
			if result, m.flags = f(int64(m.get(to, 8)), int64(m.get(x, 8))); keep {
				m.set(to, 8, uint64(result))
			}
		}
	}
	if f := maskLogic[name]; f != nil {
		return func(m *machine) { m.set(to, 2, f(m.get(x, 2), m.get(y, 2))) }
	}
	if condition := conditions[strings.TrimPrefix(name, "j")]; condition != nil {
		return func(m *machine) {
			if m.holds(condition) {
				m.next = destination
			}
		}
	}
	if condition := conditions[strings.TrimPrefix(name, "cmov")]; condition != nil {
		return func(m *machine) {
			if value := m.get(x, 8); m.holds(condition) {
				m.set(to, 8, value)
			}
		}
	}
	return nil
}

// get returns the low bytes of an operand.
func (m *machine) get(o asm.Operand, size int) uint64 {
	value := uint64(o.Value)
	switch o.Kind {
	case asm.GPR:
		value = m.general[o.Reg]
	case asm.K:
		value = m.masks[o.Reg]
	case asm.Mem:
		var data [8]byte
		copy(data[:], m.access(m.address(o), size, false))
		value = binary.LittleEndian.Uint64(data[:])
	}
	return value & firstBits(8*size)
}

// set writes a whole register, or so many bytes of memory.
func (m *machine) set(o asm.Operand, size int, value uint64) {
	switch {
	case o.Kind == asm.Mem:
		var data [8]byte
		binary.LittleEndian.PutUint64(data[:], value)
		copy(m.access(m.address(o), size, true), data[:])
	case o.Kind == asm.K:
		m.masks[o.Reg] = value
	case o.Reg == asm.RSP || o.Reg == asm.RBP:
		panic("a kernel must keep RSP and RBP")
	default:
		m.general[o.Reg] = value
	}
}
