package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/layouts"
)

// Winograd's algorithm computes a tile of a convolution's output as
//
//	Aᵀ [ Σ over channels (G g Gᵀ) ⊙ (Bᵀ d B) ] A
//
// from the kernel g and a patch d of the image. For 4×4 outputs of a 3×3 kernel,
// the sum takes 36 products in place of 144. Every step is a batched dot.

// convolution is a dot that slides a kernel over channels-last images, a pixel at a time.
type convolution struct {
	images  *graph.Node // [batch, height, width, channel], with their padding
	kernel  *graph.Node // [1, tap row × tap column × channel, filter]
	taps    [2]int
	places  [2]int
	batch   int
	depth   int // the channels
	filters int
}

// asConvolution recognises a dot's operands as those of a convolution.
func asConvolution(x, y *graph.Node) (c convolution, ok bool) {
	if x.Shape.Dims[0] != 1 || !hasWindows(x) {
		return c, false
	}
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
	c = convolution{kernel: y, taps: [2]int{space[first], space[first+1] / depth}, places: [2]int(rows[1:]),
		batch: rows[0], depth: depth, filters: y.Shape.Dims[rightColumns]}
	dims := []int{c.batch, c.places[0] + c.taps[0] - 1, c.places[1] + c.taps[1] - 1, depth}
	c.images = graph.View(source, dims, layouts.Strided{Offset: at.Offset, Strides: []int{steps[0], line, depth, 1}})
	if c.images.IsReshape() && slices.Equal(source.Shape.Dims, dims) {
		c.images = source
	}
	return c, true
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

// The costs of a vector, in multiply-adds.
const (
	streamCost    = 16 // to bring weights from memory, which the multiply-adds may hide
	transformCost = 18 // to take a point of a patch through two transforms
	changeCost    = 30 // to transform weights and write them out
)

// fastestTiling returns the tiling that costs least, if that beats the direct sum clearly.
func (c convolution) fastestTiling(d target.Description, constant bool) (best tiling, ok bool) {
	lanes := d.Lanes(4)
	in, out := (c.depth+lanes-1)/lanes, (c.filters+lanes-1)/lanes
	least := c.taps[0] * c.taps[1] * c.depth * out * max(c.batch*c.places[0]*c.places[1], streamCost) * 7 / 8
	for height := 2; height+c.taps[0]-1 <= maxPoints; height++ {
		for width := 2; width+c.taps[1]-1 <= maxPoints; width++ {
			t := c.tiled([2]int{height, width})
			rows := max(t.tiles(), streamCost)
			if !constant {
				rows += changeCost
			}
			if cost := t.points[0] * t.points[1] * (c.depth*out*rows + t.tiles()*(in+out)*transformCost); cost < least {
				best, least, ok = t, cost, true
			}
		}
	}
	return best, ok && min(c.taps[0], c.taps[1]) > 2
}

// transformedKernel returns G g Gᵀ, as [point, channel × filter].
func (t tiling) transformedKernel() *graph.Node {
	both := kronecker(toomCook(t.size[0], t.taps[0]).kernel, toomCook(t.size[1], t.taps[1]).kernel)
	kernel := reshape(t.kernel, t.taps[0]*t.taps[1], t.depth*t.filters)
	return both.times(kernel)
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

// convolve returns the convolution, given its transformed kernel, and a sum that
// is finite only if all of that is right.
func (t tiling) convolve(kernel *graph.Node, bandRows int) (y, check *graph.Node) {
	down, across := toomCook(t.size[0], t.taps[0]), toomCook(t.size[1], t.taps[1])
	x := t.images
	for a := range t.size {
		x = graph.Pad(x, graph.ScalarLike(x, 0), 1+a, 0, t.count[a]*t.size[a]-t.places[a])
	}
	rows, columns, high, wide := t.batch*t.count[0], t.count[1], t.points[0], t.points[1]
	bands, tiles, line := rows/bandRows, bandRows*columns, x.Shape.Dims[2]*t.depth
	c, f := t.depth, t.filters

	x = down.image.times(strided(x, []int{t.batch, t.count[0], high, line}, x.Shape.Dims[1]*line, t.size[0]*line, line, 1))
	x = across.image.times(strided(x, []int{rows, columns, high, wide, c}, high*line, t.size[1]*c, line, c, 1))
	points := high * wide
	x = strided(x, []int{bands, points, tiles, c}, tiles*points*c, c, points*c, 1)
	kernel = strided(kernel, []int{bands, points, c, f}, 0, c*f, f, 1)
	y = graph.Dot(x, []int{3}, []int{0, 1}, kernel, []int{2}, []int{0, 1})

	line = columns * f
	y = down.output.times(strided(y, []int{bands, bandRows, wide, high, line}, points*tiles*f, line, tiles*f, wide*tiles*f, 1))
	// The transforms multiply by their zeros too, so the first row has met every
	// number so far. No sum from here on is larger than its largest term.
	tall := t.size[0]
	check = graph.Reduce(graph.OpAdd, strided(y, []int{bands, bandRows * wide, line}, bandRows*wide*tall*line, tall*line, 1), 1, 2)
	y = across.output.times(strided(y, []int{rows, tall, columns, wide, f}, wide*tall*line, line, f, tall*line, 1))
	y = strided(y, []int{t.batch, t.places[0], t.places[1], f}, t.count[0]*tall*columns*t.size[1]*f, columns*t.size[1]*f, f, 1)
	return y, check
}

func strided(x *graph.Node, dims []int, strides ...int) *graph.Node {
	return graph.View(x, dims, layouts.Strided{Strides: strides})
}

// winograd rewrites the convolutions for which that pays. If a run meets a number
// that is not finite, what depends on them is computed again, directly.
func winograd(p graph.Function, d target.Description, folder Folder) (graph.Function, error) {
	if folder == nil || !folder.Precision().Winograd {
		return p, nil
	}
	constant, tilings := constants(p), map[*graph.Node]tiling{}
	fixed := func(kernel *graph.Node) bool { return constant[kernel.ID()] || Source(kernel).Frozen }
	r := newRetry(p, func(n *graph.Node) bool {
		if n.Kind != graph.KindDot || n.Shape.DType != layouts.Float32 || n.Words.Valid() || constant[n.ID()] {
			return false
		}
		c, ok := asConvolution(n.Args[0], n.Args[1])
		if ok = ok && len(Decode(c.kernel).Steps) == 0; ok { // compressed weights stay compressed
			tilings[n], ok = c.fastestTiling(d, fixed(c.kernel))
		}
		return ok
	})
	return r.rewrite(folder.Defer, func(n *graph.Node, args []*graph.Node) (y, check *graph.Node) {
		c, _ := asConvolution(args[0], args[1])
		t := c.tiled(tilings[n].size)
		kernel := t.transformedKernel()
		if fixed(n.Args[1]) {
			kernel = folder.Derive(kernel.Graph(), kernel)[0]
		}
		y, check = t.convolve(kernel, t.bandRows(d))
		return graph.Reshape(y, n.Shape.Dims...), check
	})
}

// constants reports, for each node, whether it depends on constants alone.
func constants(p graph.Function) []bool {
	constant := make([]bool, len(p.Graph.Nodes()))
	for _, n := range p.Live() {
		constant[n.ID()] = n.Kind != graph.KindParameter && n.Kind != graph.KindBarrier && n.Callee == nil &&
			!slices.ContainsFunc(n.Args, func(arg *graph.Node) bool { return !constant[arg.ID()] })
	}
	return constant
}
