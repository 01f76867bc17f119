package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/layouts"
)

// convolution is a dot of windows that slide over channels-last images, a pixel at a time.
type convolution struct {
	images *graph.Node // [batch, height, width, channel], with their padding
	// other is the kernel, as [1, tap × channel, filter]. If the dot sums over the windows
	// to make the kernel's gradient, it is the result's, as [1, place, filter].
	other    *graph.Node
	gradient bool

	taps, places          [2]int
	batch, depth, filters int
}

// asConvolution recognises a dot's operands as those of a convolution.
func asConvolution(x, y *graph.Node) (c convolution, ok bool) {
	if x.Shape.Dims[0] != 1 || !hasWindows(x) {
		return c, false
	}
	if c, ok = asWindows(x); !ok {
		c, ok = asWindows(transposed(x))
		c.gradient = true
	}
	c.other, c.filters = y, y.Shape.Dims[rightColumns]
	return c, ok
}

// asWindows recognises a matrix that has a window in each row.
func asWindows(x *graph.Node) (c convolution, ok bool) {
	source, space, at, first, end := follow(x, leftDepth)
	rows, steps := space[1:first], at.Strides[1:first]
	if len(rows) == 2 {
		rows, steps = slices.Insert(slices.Clone(rows), 0, 1), slices.Insert(slices.Clone(steps), 0, 0)
	}
	if len(rows) != 3 || end-first != 2 || source.Kind == graph.KindView {
		return c, false
	}
	line, depth := steps[1], steps[2]
	if depth < 1 || at.Strides[first] != line || at.Strides[first+1] != 1 || space[first+1]%depth != 0 {
		return c, false
	}
	c = convolution{taps: [2]int{space[first], space[first+1] / depth}, places: [2]int(rows[1:]), batch: rows[0], depth: depth}
	dims := []int{c.batch, c.places[0] + c.taps[0] - 1, c.places[1] + c.taps[1] - 1, depth}
	c.images = graph.View(source, dims, layouts.Strided{Offset: at.Offset, Strides: []int{steps[0], line, depth, 1}})
	return c, min(c.taps[0], c.taps[1]) >= minTaps && max(c.taps[0], c.taps[1]) < maxPoints
}

// tiling covers a convolution's output with tiles.
type tiling struct {
	convolution
	size, count, points [2]int // along each axis: a tile's outputs, the tiles, and a patch's pixels
}

func (c convolution) tiled(size [2]int) tiling {
	t := tiling{convolution: c, size: size}
	for a := range size {
		t.count[a], t.points[a] = (c.places[a]+size[a]-1)/size[a], size[a]+c.taps[a]-1
	}
	return t
}

func (t tiling) tiles() int { return t.batch * t.count[0] * t.count[1] }

// minTaps is the least side of a kernel that pays for the transforms.
const minTaps = 3

// The costs of a vector, in multiply-adds.
const (
	streamCost    = 22 // to bring weights from memory, which the multiply-adds may hide
	transformCost = 18 // to take a point of a patch through two transforms
	changeCost    = 30 // to transform weights and write them out
)

// fastestTile returns the size of tile that costs least, if that beats the direct sum clearly.
func (c convolution) fastestTile(d target.Description, fixedKernel bool) (best [2]int, ok bool) {
	lanes := d.Lanes(4)
	in, out := (c.depth+lanes-1)/lanes, (c.filters+lanes-1)/lanes
	least := c.taps[0] * c.taps[1] * c.depth * out * max(c.batch*c.places[0]*c.places[1], streamCost) * 7 / 8
	if c.images.Shape.DType == layouts.BFloat16 && d.Multiplies(layouts.BFloat16Pairs) {
		least /= 2
	}
	if c.images.Shape.DType.Size() < 4 && d.MultipliesTiles(layouts.BFloat16Pairs) {
		return best, false
	}
	for height := 2; height+c.taps[0]-1 <= maxPoints; height++ {
		for width := 2; width+c.taps[1]-1 <= maxPoints; width++ {
			t := c.tiled([2]int{height, width})
			rows, transforms := max(t.tiles(), streamCost), t.tiles()*(in+out)*transformCost
			if !fixedKernel {
				rows += changeCost
			}
			if c.gradient { // which has no bands
				transforms *= 3
			}
			if cost := t.points[0] * t.points[1] * (c.depth*out*rows + transforms); cost < least {
				best, least, ok = t.size, cost, true
			}
		}
	}
	return best, ok
}

// bandRows returns how many rows of tiles go through all the steps together.
func (t tiling) bandRows(d target.Description) int {
	const fewest, plenty = 12, 48 // tiles, for weights that stay in L2 and for those that do not
	wanted, rows := fewest, t.batch*t.count[0]
	if 4*t.points[0]*t.points[1]*t.depth*t.filters > d.L2*3/4 {
		wanted = plenty
	}
	for band := 1; band < rows; band++ {
		if rows%band == 0 && (t.count[0]%band == 0 || band%t.count[0] == 0) && band*t.count[1] >= wanted {
			return band
		}
	}
	return rows
}
