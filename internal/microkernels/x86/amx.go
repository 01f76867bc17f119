package x86

import (
	"encoding/binary"
	"slices"

	"github.com/klauspost/cpuid/v2"

	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/x86/asm"
	"github.com/kiln/kiln/layouts"
)

var tileAtoms = map[layouts.Words]string{
	layouts.BFloat16Pairs: "tdpbf16ps", layouts.Float16Pairs: "tdpfp16ps",
	layouts.ByteQuads: "tdpbusd", layouts.ByteQuads.Swapped(): "tdpbsud",
	layouts.SignedQuads: "tdpbssd", layouts.UnsignedQuads: "tdpbuud",
}

// tileWords returns the words that the target's tiles multiply.
func (t Target) tileWords() []layouts.Words {
	if !t.amx {
		return nil
	}
	words := []layouts.Words{layouts.BFloat16Pairs, layouts.ByteQuads, layouts.ByteQuads.Swapped(), layouts.SignedQuads, layouts.UnsignedQuads}
	if t.fp16 {
		words = append(words, layouts.Float16Pairs)
	}
	return words
}

// hasTiles reports whether the CPU has the target's AMX, and the system lets us use it.
func (t Target) hasTiles() bool {
	return cpuid.CPU.Supports(cpuid.AMXTILE, cpuid.AMXINT8, cpuid.AMXBF16) && (!t.fp16 || cpuid.CPU.Has(cpuid.AMXFP16)) && mayUseTiles()
}

// Untried reports whether the target's code has never been tested on a real CPU.
func (t Target) Untried() bool { return t.amx }

func tmm(t ir.Tile) asm.Operand { return asm.Register(asm.TMM, int32(t)) }

func (s *selector) tile(in *ir.Instr) {
	switch left, right := in.Factors(); {
	case !s.amx || in.Op == ir.DotTiles && !slices.Contains(s.tileWords(), in.Words()):
		s.unsupported(in)
	case in.Op == ir.ShapeTiles:
		s.emit("ldtilecfg", asm.At(ConstantsRegister, s.Pooled(tileConfiguration(in.Shapes()))))
	case in.Op == ir.ZeroTile:
		s.emit("tilezero", tmm(in.Tile()))
	case in.Op == ir.LoadTile:
		s.emit("tileloadd", tmm(in.Tile()), s.rows(in))
	case in.Op == ir.StreamTile:
		s.emit("tileloaddt1", tmm(in.Tile()), s.rows(in))
	case in.Op == ir.StoreTile:
		s.emit("tilestored", s.rows(in), tmm(in.Tile()))
	default:
		s.emit(tileAtoms[in.Words()], tmm(in.Tile()), tmm(left), tmm(right))
	}
}

// rows returns the address of a tile's rows, whose index is their stride.
func (s *selector) rows(in *ir.Instr) asm.Operand {
	at := s.address(in)
	if at.Scale != 0 {
		at = asm.At(s.compute("lea", asm.GPR, at).Reg, 0)
	}
	at.Index, at.Scale = s.Register(in.Args[1]).Reg, 4
	return at
}

// tileConfiguration returns what LDTILECFG reads.
func tileConfiguration(shapes [ir.TileCount]ir.TileShape) []byte {
	const palette, widthsAt, rowsAt = 1, 16, 48
	data := [64]byte{palette}
	for t, shape := range shapes {
		binary.LittleEndian.PutUint16(data[widthsAt+2*t:], uint16(4*shape.Columns))
		data[rowsAt+t] = byte(shape.Rows)
	}
	return data[:]
}

// releaseTiles ends a kernel that uses them. A goroutine may be on another thread
// at its next call, and a thread with live tiles costs the system more to switch.
func (s *selector) releaseTiles() {
	if slices.ContainsFunc(s.fn.Instrs, func(in ir.Instr) bool { return in.Op.IsTile() }) {
		s.emit("tilerelease")
	}
}
