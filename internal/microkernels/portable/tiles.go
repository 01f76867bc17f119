package portable

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/layouts"
)

// No schedule gives this target dot atoms or tiles. It has them so that it can check the targets that do.

var dots = map[layouts.Words]func(out, a, b, c []uint32){
	layouts.BFloat16Pairs:       dotBFloat16,
	layouts.Float16Pairs:        dotFloat16,
	layouts.Int16Pairs:          dotIntegers[int16, int16],
	layouts.ByteQuads:           dotIntegers[uint8, int8],
	layouts.ByteQuads.Swapped(): dotIntegers[int8, uint8],
	layouts.SignedQuads:         dotIntegers[int8, int8],
	layouts.UnsignedQuads:       dotIntegers[uint8, uint8],
}

func dotFloat16(out, a, b, c []uint32) {
	product := func(x, y uint32) float32 { return float32(layouts.F16(x).Float() * layouts.F16(y).Float()) }
	for i := range out {
		out[i] = math.Float32bits(math.Float32frombits(c[i]) + product(a[i]>>16, b[i]>>16) + product(a[i], b[i]))
	}
}

// tiles is the part of the scratch memory that stands for the tile registers.
type tiles struct {
	shapes [ir.TileCount]ir.TileShape
	rows   [ir.TileCount][ir.TileSide][ir.TileSide]uint32
	splat  [ir.TileSide]uint32
}

func (c *compiler) tileStep(o *operation) sequence {
	if c.tilesAt == 0 { // the body's parameters come first
		c.tilesAt = c.top
		c.top += int(unsafe.Sizeof(tiles{}))
	}
	at, dot := c.tilesAt, dots[o.Words()]
	return sequence{func(scratch unsafe.Pointer, buffers []unsafe.Pointer) {
		switch t := (*tiles)(unsafe.Add(scratch, at)); o.Op {
		case ir.ShapeTiles:
			*t = tiles{shapes: o.Shapes()}
		case ir.ZeroTile:
			clear(t.rows[o.Tile()][:])
		case ir.DotTiles:
			t.multiply(o, dot)
		default:
			t.move(o, scratch, buffers)
		}
	}}
}

func (t *tiles) move(o *operation, scratch unsafe.Pointer, buffers []unsafe.Pointer) {
	shape, stride := t.shapes[o.Tile()], *o.b.index(scratch)
	for r := range shape.Rows {
		to, from := t.rows[o.Tile()][r][:], elements[uint32](o, scratch, buffers, int64(r)*stride, shape.Columns)
		if o.Op == ir.StoreTile {
			to, from = from, to
		}
		copy(to, from)
	}
}

func (t *tiles) multiply(o *operation, dot func(out, a, b, c []uint32)) {
	left, right := o.Factors()
	x, y, sums := t.shapes[left], t.shapes[right], t.shapes[o.Tile()]
	if x.Columns != y.Rows || sums != (ir.TileShape{Rows: x.Rows, Columns: y.Columns}) {
		panic(fmt.Sprintf("portable: tiles of %v and %v do not make %v", x, y, sums))
	}
	for r := range x.Rows {
		row := t.rows[o.Tile()][r][:y.Columns]
		for k, word := range t.rows[left][r][:x.Columns] {
			fill(t.splat[:], word)
			dot(row, t.splat[:], t.rows[right][k][:], row)
		}
	}
}
