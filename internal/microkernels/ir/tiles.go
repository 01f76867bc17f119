package ir

import (
	"errors"
	"fmt"

	"github.com/kiln/kiln/layouts"
)

// A target may have tile registers, each of which holds a small matrix of 32-bit
// elements. They are not values: the code names them, and sets their shapes.
const (
	TileCount = 8
	TileSide  = 16 // the most rows or columns
)

// Tile is the number of a tile register.
type Tile uint8

// TileShape is the size of a tile, from 1 to TileSide each way.
type TileShape struct{ Rows, Columns int }

// IsTile reports whether op works on tile registers.
func (op Op) IsTile() bool { return op >= ShapeTiles && op <= DotTiles }

// MovesTile reports whether op copies between a tile and a buffer.
func (op Op) MovesTile() bool { return op >= LoadTile && op <= StoreTile }

// ShapeTiles builds ShapeTiles, which must come before the other operations on tiles.
func (b *Builder) ShapeTiles(shapes [TileCount]TileShape) {
	in := Instr{Op: ShapeTiles}
	for t, s := range shapes {
		in.Imm |= int64((s.Rows-1)*TileSide+s.Columns-1) << (8 * t)
	}
	b.here(in)
}

// Shapes returns what a ShapeTiles sets.
func (in *Instr) Shapes() (shapes [TileCount]TileShape) {
	for t := range shapes {
		code := int(uint8(in.Imm >> (8 * t)))
		shapes[t] = TileShape{code/TileSide + 1, code%TileSide + 1}
	}
	return shapes
}

// ZeroTile builds ZeroTile.
func (b *Builder) ZeroTile(t Tile) { b.here(Instr{Op: ZeroTile, Count: uint8(t)}) }

// MoveTile builds LoadTile, StreamTile or StoreTile, for rows that lie stride elements apart.
func (b *Builder) MoveTile(op Op, t Tile, buffer Buffer, index Value, stride int) {
	b.access(Instr{Op: op, Count: uint8(t), Args: [3]Value{1: b.Int(stride)}}, buffer, index)
}

// DotTiles builds DotTiles. Its sums wrap or round as those of DotWords do.
func (b *Builder) DotTiles(words layouts.Words, sums, left, right Tile) {
	b.here(Instr{Op: DotTiles, Count: uint8(sums), Imm: immediateOf(words) | int64(left)<<16 | int64(right)<<24})
}

// Tile returns the tile that an instruction moves or writes.
func (in *Instr) Tile() Tile { return Tile(in.Count) }

// Factors returns the tiles that a DotTiles multiplies.
func (in *Instr) Factors() (left, right Tile) { return Tile(in.Imm >> 16), Tile(in.Imm >> 24) }

func (c *checker) tile(in *Instr) error {
	left, right := in.Factors()
	switch sums := in.Tile(); {
	case sums >= TileCount:
		return fmt.Errorf("t%d does not exist", sums)
	case in.Op == DotTiles && (!in.Words().Valid() || max(left, right) >= TileCount || left == right || left == sums || right == sums):
		return errors.New("it takes a kind of word and three different tiles")
	case !in.Op.MovesTile():
		return nil
	case in.Buffer < 0 || int(in.Buffer) >= len(c.Buffers) || c.Buffers[in.Buffer].DType.Size() != 4:
		return fmt.Errorf("b%d is no buffer of 32-bit elements", in.Buffer)
	case in.Args[0] == 0:
		return c.expect("operands", in.Args[1:2], Index)
	}
	return c.expect("operands", in.Args[:2], Index, Index)
}

func (p *printer) tile(in *Instr) {
	switch left, right := in.Factors(); in.Op {
	case ShapeTiles:
		fmt.Fprint(p, in.Shapes())
	case ZeroTile:
		fmt.Fprintf(p, "t%d", in.Tile())
	case DotTiles:
		fmt.Fprintf(p, "%v t%d, t%d, t%d", in.Words(), in.Tile(), left, right)
	default:
		fmt.Fprintf(p, "t%d, ", in.Tile())
		p.access(in)
		p.WriteString(" stride " + p.operand(in.Args[1]))
	}
}
