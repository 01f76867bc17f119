package x86sim

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/kiln/kiln/internal/microkernels/x86/asm"
)

// This file is AMX, with palette 1: eight tiles of up to 16 rows of 64 bytes.
// Where the CPU would raise #UD or #GP, it panics.

type tile struct {
	rows, bytes int // both 0 if it is not configured
	data        [16]vector
}

type tiles struct {
	configured bool
	tmm        [8]tile
}

// tileDots holds, for each dot instruction, what it adds to a row of sums, given a row of its left operand.
var tileDots = map[string]func(sums, left *vector, right *tile){
	"tdpbssd": dotByteRow[int8, int8], "tdpbsud": dotByteRow[int8, uint8],
	"tdpbusd": dotByteRow[uint8, int8], "tdpbuud": dotByteRow[uint8, uint8],
	"tdpbf16ps": dotFloatRow(fromBFloat16), "tdpfp16ps": dotFloatRow(fromHalf),
}

func decodeTile(in asm.Inst) step {
	name, to, x, y := in.Op.Name, in.Args[0], in.Args[1], in.Args[2]
	switch name {
	case "ldtilecfg":
		return func(m *machine) { m.configure(m.access(m.address(to), 64, false)) }
	case "tilerelease":
		return func(m *machine) { m.tiles = tiles{} }
	case "tilezero":
		return func(m *machine) { clear(m.tile(to).data[:]) }
	case "tileloadd", "tileloaddt1":
		return func(m *machine) { m.moveTile(m.tile(to), x, false) }
	case "tilestored":
		return func(m *machine) { m.moveTile(m.tile(x), to, true) }
	}
	dot := tileDots[name]
	if dot == nil {
		return nil
	}
	return func(m *machine) {
		sums, left, right := m.tile(to), m.tile(x), m.tile(y)
		if sums == left || sums == right || left == right || sums.rows != left.rows || sums.bytes != right.bytes || left.bytes != 4*right.rows {
			panic("the tiles must differ, and their shapes must match")
		}
		for r := range sums.rows {
			dot(&sums.data[r], &left.data[r], right)
		}
	}
}

// configure also zeroes every tile.
func (t *tiles) configure(given []byte) {
	const widthsAt, rowsAt = 16, 48
	*t = tiles{configured: true}
	allowed := [64]byte{0: 1} // the palette; all that is not a shape is zero
	for i := range t.tmm {
		rows, width := given[rowsAt+i], binary.LittleEndian.Uint16(given[widthsAt+2*i:])
		if rows <= 16 && width <= 64 && (rows == 0) == (width == 0) {
			t.tmm[i].rows, t.tmm[i].bytes = int(rows), int(width)
			allowed[rowsAt+i], allowed[widthsAt+2*i] = rows, byte(width)
		}
	}
	if !bytes.Equal(given, allowed[:]) {
		panic(fmt.Sprintf("bad tile configuration %x", given))
	}
}

func (t *tiles) tile(o asm.Operand) *tile {
	found := &t.tmm[o.Reg]
	if found.rows == 0 || found.bytes%4 != 0 {
		panic(fmt.Sprintf("%v is not configured with whole words", o))
	}
	return found
}

// moveTile takes the address's scaled index as the distance between rows.
func (m *machine) moveTile(t *tile, at asm.Operand, store bool) {
	first, stride := m.general[at.Reg]+uint64(at.Value), m.general[at.Index]*uint64(at.Scale)
	for r := range t.rows {
		to, from := t.data[r].bytes()[:t.bytes], m.access(first+uint64(r)*stride, t.bytes, store)
		if store {
			to, from = from, to
		}
		copy(to, from)
	}
}

func dotByteRow[X, Y int8 | uint8](sums, left *vector, right *tile) {
	totals := lanes[int32](sums)[:right.bytes/4]
	for k := range right.rows {
		x, ys := lanes[X](left)[4*k:][:4], lanes[Y](&right.data[k])
		for n := range totals {
			y := ys[4*n:][:4]
			totals[n] += int32(x[0])*int32(y[0]) + int32(x[1])*int32(y[1]) + int32(x[2])*int32(y[2]) + int32(x[3])*int32(y[3])
		}
	}
}

// dotFloatRow sums the even and the odd elements' products apart, each from zero.
// It adds those two, and then adds the result to the sum.
func dotFloatRow(widen func(uint16) float32) func(sums, left *vector, right *tile) {
	return func(sums, left *vector, right *tile) {
		var partial [32]float32
		for k := range right.rows {
			x := [2]float32{widen(lanes[uint16](left)[2*k]), widen(lanes[uint16](left)[2*k+1])}
			for i, y := range lanes[uint16](&right.data[k])[:right.bytes/2] {
				partial[i] = flushedMulAdd(x[i%2], widen(y), partial[i])
			}
		}
		totals := lanes[float32](sums)[:right.bytes/4]
		for n, total := range totals {
			totals[n] = flushedMulAdd(total, 1, flushedMulAdd(partial[2*n], 1, partial[2*n+1]))
		}
	}
}
