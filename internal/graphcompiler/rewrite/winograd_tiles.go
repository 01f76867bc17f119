package rewrite

import (
	"slices"

	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/layouts"
)

// side is how tiles lie along one axis. Those of a dilated convolution interleave. A kernel
// that is long or strided falls into parts, whose patches then count as more channels.
type side struct {
	sliding
	size, span int // a tile's outputs, and the taps of a part
}

func (s side) points() int            { return s.size + s.span - 1 }
func (s side) count() int             { return ints.CeilDiv(s.places, s.size*s.dilation) }
func (s side) pieces() int            { return ints.CeilDiv(s.taps, s.span*s.stride) }
func (s side) transforms() transforms { return toomCook(s.size, s.span) }

// covered returns the windows that whole tiles and whole parts make.
func (s side) covered() sliding {
	return sliding{s.count() * s.size * s.dilation, s.pieces() * s.span * s.stride, s.stride, s.dilation}
}

func (s sliding) sides() (sides []side) {
	for span := 2; span < maxPoints && (span-1)*s.stride < s.taps; span++ {
		for size := 2; size+span-1 <= maxPoints; size++ {
			sides = append(sides, side{s, size, span})
		}
	}
	return sides
}

// tiling covers a convolution's last axis, or its last two, with tiles. The taps along the others count as channels.
type tiling struct {
	convolution
	sides []side
}

func (t tiling) outer() []sliding { return t.axes[:len(t.axes)-len(t.sides)] }

// sizes returns how many tiles there are, and how many points and parts each has.
func (t tiling) sizes() (tiles, points, parts int) {
	tiles, points, parts = 1, 1, 1
	for _, s := range t.outer() {
		tiles, parts = tiles*s.places, parts*s.taps
	}
	for _, s := range t.sides {
		tiles, points, parts = tiles*s.count()*s.dilation, points*s.points(), parts*s.pieces()*s.stride
	}
	return tiles, points, parts
}

// rows returns how many steps the tiles take down all of the images.
func (t tiling) rows() int {
	rows := t.sides[0].count()
	for _, s := range t.outer() {
		rows *= s.places
	}
	return rows
}

// The costs of a vector, in multiply-adds.
const (
	streamCost    = 22 // to bring weights from memory, which the multiply-adds may hide
	transformCost = 9  // to take a point of a patch through a transform
	changeCost    = 30 // to transform weights and write them out
)

// mostGrowth bounds a transformed kernel's memory, as a multiple of the kernel's.
const mostGrowth = 7

// fastestSides returns the sides of the tile that costs least, if that beats the direct sum clearly.
func (c convolution) fastestSides(d target.Description, fixedKernel bool) (best []side) {
	if c.images.Shape.DType.Size() < 4 && d.MultipliesTiles(layouts.BFloat16Pairs) {
		return nil
	}
	lanes := d.Lanes(c.images.Shape.DType.Wide().Size())
	in, out := ints.CeilDiv(c.depth, lanes), ints.CeilDiv(c.filters, lanes)
	places, _, taps := tiling{convolution: c}.sizes()
	least := taps * c.depth * out * max(places, streamCost) * 7 / 8
	if c.images.Shape.DType == layouts.BFloat16 && d.Multiplies(layouts.BFloat16Pairs) && !c.gradient {
		least /= 2
	}
	try := func(sides ...side) {
		tiles, points, parts := tiling{c, sides}.sizes()
		rows, transforms := max(tiles, streamCost), tiles*(parts*in+out)*transformCost*len(sides)
		if !fixedKernel {
			rows += changeCost
		}
		if c.gradient { // which has no bands
			transforms *= 3
		}
		cost := points * (parts*c.depth*out*rows + transforms)
		if parts > 1 || len(sides) == 1 { // these take more passes over memory than the sums show
			cost += cost / 5
		}
		if cost < least && points*parts <= mostGrowth*taps {
			best, least = slices.Clone(sides), cost
		}
	}
	last := len(c.axes) - 1
	for _, across := range c.axes[last].sides() {
		if try(across); last > 0 {
			for _, down := range c.axes[last-1].sides() {
				try(down, across)
			}
		}
	}
	return best
}

// bandRows returns how many rows of tiles go through all the steps together.
func (t tiling) bandRows(d target.Description) int {
	const enough, plenty = 12, 48 // tiles, for weights that stay in L2 and for those that do not
	tiles, points, parts := t.sizes()
	wanted, rows, count := enough, t.rows(), t.sides[0].count()
	switch weights := t.images.Shape.DType.Wide().Size() * points * parts * t.depth * t.filters; {
	case weights > 4*d.L2: // the threads had better share them out
		return rows
	case weights > d.L2*3/4:
		wanted = plenty
	}
	short := 0
	for band := 1; band <= rows; band++ {
		switch have := band * tiles / rows; {
		case rows%band != 0 || count%band != 0 && band%count != 0:
		case have > 2*wanted && short > 0:
			return short
		case have >= wanted:
			return band
		case 2*have >= wanted && wanted == enough:
			short = band
		}
	}
	return rows
}
