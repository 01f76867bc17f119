package tile

import (
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/layouts"
)

const (
	// UnitRows is the most rows that a Unit multiplies at a time.
	UnitRows = 2 * ir.TileSide
	// FewestUnitRows is the number from which tile registers should beat vectors.
	FewestUnitRows = 6
)

// The tile registers: four of sums, and two for each operand.
const sumTiles, leftTiles, rightTiles ir.Tile = 0, 4, 6

// SuitsUnit reports whether a target should multiply so many rows of words in tile registers.
func SuitsUnit(d target.Description, words layouts.Words, rows int) bool {
	return d.MultipliesTiles(words) && (rows >= FewestUnitRows || !d.Multiplies(words))
}

// Unaliased returns a stride for rows of so many words. It is an odd number of
// cache lines, so that the rows fall in different sets.
func Unaliased(words int) int {
	const line = memory.Alignment / 4
	return (ints.CeilDiv(words, line) | 1) * line
}

// Matrix is 32-bit elements in a buffer, in rows that lie Stride apart.
type Matrix struct {
	Buffer ir.Buffer
	Origin ir.Value
	Stride int
}

// At returns the index of an element.
func (m Matrix) At(b *ir.Builder, row, column ir.Value) ir.Value {
	return b.Affine(m.Origin, []ir.Value{row, column}, []int{m.Stride, 1})
}

// From returns the part of m that starts at an element.
func (m Matrix) From(b *ir.Builder, row, column ir.Value) Matrix {
	m.Origin = m.At(b, row, column)
	return m
}

// Unit is Product for a target with tile registers, which takes operands and sums
// only from memory. A tile is a vector wide, and the sums are 2×2 of them, or 1×4 for few rows.
type Unit struct {
	b           *ir.Builder
	words       layouts.Words
	step        int    // the words of depth in a tile
	left, right Matrix // the last depths, padded with zeros to a step
}

// UnitStep returns a Unit's step over a depth that it takes in one go: one that leaves no rest, if that costs no more steps.
func UnitStep(depth int) int {
	if steps := ints.CeilDiv(depth, ir.TileSide); depth%steps == 0 {
		return depth / steps
	}
	return ir.TileSide
}

// NewUnit returns a Unit that walks a depth, in words, in steps.
func NewUnit(b *ir.Builder, words layouts.Words, depth, step int) *Unit {
	u := &Unit{b: b, words: words, step: step}
	if depth%step != 0 {
		u.left = Matrix{b.Scratch(layouts.Uint32, UnitRows*ir.TileSide), b.Int(0), ir.TileSide}
		u.right = Matrix{b.Scratch(layouts.Uint32, step*4*b.Lanes()), b.Int(0), 4 * b.Lanes()}
	}
	return u
}

// across returns how many tiles of sums lie side by side.
func across(rows int) int {
	if rows > ir.TileSide {
		return 2
	}
	return 4
}

// Shape prepares the tiles for products of so many rows. It is slow.
func (u *Unit) Shape(rows int) {
	heights := [2]int{min(rows, ir.TileSide), (rows-1)%ir.TileSide + 1}
	var shapes [ir.TileCount]ir.TileShape
	for i := range 4 {
		shapes[int(sumTiles)+i] = ir.TileShape{Rows: heights[i/across(rows)], Columns: u.b.Lanes()}
	}
	for i, height := range heights {
		shapes[int(leftTiles)+i] = ir.TileShape{Rows: height, Columns: u.step}
		shapes[int(rightTiles)+i] = ir.TileShape{Rows: u.step, Columns: u.b.Lanes()}
	}
	u.b.ShapeTiles(shapes)
}

// Pass is a Unit's work on as many vectors as its tiles hold.
type Pass struct {
	*Unit
	Rows, First, Vectors int
}

// Multiply computes sums of rows × vectors, in passes, each of which terms adds to.
// They start from what they hold if resume is positive, and else from zero.
func (u *Unit) Multiply(rows, vectors int, sums Matrix, resume ir.Value, terms func(Pass)) {
	for first := 0; first < vectors; first += across(rows) {
		p := Pass{u, rows, first, min(across(rows), vectors-first)}
		moveSums := func(op ir.Op) {
			p.each(func(t ir.Tile, i, j int) { u.move(op, t, sums, i*ir.TileSide, (first+j)*u.b.Lanes()) })
		}
		u.b.Branch(u.b.Int(0), resume,
			func() { moveSums(ir.LoadTile) },
			func() { p.each(func(t ir.Tile, _, _ int) { u.b.ZeroTile(t) }) })
		terms(p)
		moveSums(ir.StoreTile)
	}
}

// each visits the tiles of sums, with their places among those.
func (p Pass) each(visit func(t ir.Tile, i, j int)) {
	for i := 0; i*ir.TileSide < p.Rows; i++ {
		for j := range p.Vectors {
			visit(sumTiles+ir.Tile(i*across(p.Rows)+j), i, j)
		}
	}
}

func (u *Unit) move(op ir.Op, t ir.Tile, m Matrix, row, column int) {
	u.b.MoveTile(op, t, m.Buffer, m.At(u.b, u.b.Int(row), u.b.Int(column)), m.Stride)
}

// Accumulate adds the product over a range of depths, and emits meanwhile at each
// step. The right operand has whole vectors.
func (p Pass) Accumulate(left, right Matrix, depths Range, meanwhile func(k ir.Value)) {
	b := p.b
	depths.Walk(b, p.step, func(k ir.Value, size int) {
		x, y := left.From(b, b.Int(0), k), right.From(b, k, b.Int(p.First*b.Lanes()))
		if size < p.step { // another shape would lose the sums
			p.pad(p.left, x, ir.TileShape{Rows: p.Rows, Columns: p.step}, ir.TileShape{Rows: p.Rows, Columns: size})
			p.pad(p.right, y, ir.TileShape{Rows: p.step, Columns: p.Vectors * b.Lanes()}, ir.TileShape{Rows: size, Columns: p.Vectors * b.Lanes()})
			x, y = p.left, p.right
		}
		p.each(func(sums ir.Tile, i, j int) {
			xTile, yTile := leftTiles+ir.Tile(i), rightTiles+ir.Tile(j%2)
			if j == 0 {
				p.move(ir.LoadTile, xTile, x, i*ir.TileSide, 0)
			}
			if i == 0 { // it passes by, while the left operand stays in L1
				p.move(ir.StreamTile, yTile, y, 0, j*b.Lanes())
			}
			b.DotTiles(p.words, sums, xTile, yTile)
		})
		meanwhile(k)
	})
}

// pad copies a part of a matrix, and fills the rest of a whole with zeros.
func (u *Unit) pad(to, from Matrix, whole, part ir.TileShape) {
	b := u.b
	copyRows := func(first, end, columns int) {
		b.Loop(b.Int(first), b.Int(end), 1, func(row ir.Value) {
			for column := 0; column < whole.Columns; column += b.Lanes() {
				x := b.Bits(ir.U32, 0)
				if column < columns {
					x = b.Load(from.Buffer, from.At(b, row, b.Int(column)), min(columns-column, b.Lanes()))
				}
				b.Store(to.Buffer, to.At(b, row, b.Int(column)), x, b.Lanes())
			}
		})
	}
	copyRows(0, part.Rows, part.Columns)
	copyRows(part.Rows, whole.Rows, 0)
}
