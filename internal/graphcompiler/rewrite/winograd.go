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

// winograd rewrites the convolutions for which that pays. If a run meets a number
// that is not finite, what depends on them is computed again, directly.
func winograd(p graph.Function, d target.Description, folder Folder) (graph.Function, error) {
	if folder == nil || !folder.Precision().Winograd {
		return p, nil
	}
	constant, sizes := constants(p), map[*graph.Node][2]int{}
	fixed := func(kernel *graph.Node) bool { return constant[kernel.ID()] || Source(kernel).Frozen }
	r := newRetry(p, func(n *graph.Node) bool {
		if n.Kind != graph.KindDot || n.Shape.DType.Wide() != layouts.Float32 || n.Words.Valid() || constant[n.ID()] {
			return false
		}
		c, ok := asConvolution(n.Args[0], n.Args[1])
		if ok = ok && len(Decode(c.other).Steps) == 0; ok { // compressed weights stay compressed
			sizes[n], ok = c.fastestTile(d, !c.gradient && fixed(c.other))
		}
		return ok
	})
	return r.rewrite(folder.Defer, func(n *graph.Node, args []*graph.Node) (y, check *graph.Node) {
		c, _ := asConvolution(args[0], args[1])
		c.other = graph.Convert(c.other, layouts.Float32)
		switch t := c.tiled(sizes[n]); {
		case c.gradient:
			y, check = t.kernelGradient()
		case fixed(n.Args[1]):
			y, check = t.convolve(folder.Derive(c.other.Graph(), t.transformedKernel())[0], t.bandRows(d))
		default:
			y, check = t.convolve(t.transformedKernel(), t.bandRows(d))
		}
		return graph.Convert(graph.Reshape(y, n.Shape.Dims...), n.Shape.DType), check
	})
}

// transforms returns those for the tiles' height and width.
func (t tiling) transforms() (down, across transforms) {
	return toomCook(t.size[0], t.taps[0]), toomCook(t.size[1], t.taps[1])
}

// transformedKernel returns G g Gᵀ, as [point, channel × filter].
func (t tiling) transformedKernel() *graph.Node {
	down, across := t.transforms()
	return kronecker(down.kernel, across.kernel).times(reshape(t.other, t.taps[0]*t.taps[1], t.depth*t.filters))
}

// transformed applies two matrices to the patch of x under each tile, and returns [tile, point, channel].
func (t tiling) transformed(x *graph.Node, down, across matrix) *graph.Node {
	for a := range t.size {
		x = graph.Pad(x, graph.ScalarLike(x, 0), 1+a, 0, t.count[a]*t.size[a]-t.places[a])
	}
	if x = graph.Convert(x, layouts.Float32); x.Err() != nil {
		return x
	}
	c, high := x.Shape.Dims[3], t.points[0]
	line := x.Shape.Dims[2] * c
	x = down.times(strided(x, []int{t.batch, t.count[0], len(down[0]), line}, x.Shape.Dims[1]*line, t.size[0]*line, line, 1))
	return across.times(strided(x, []int{t.batch * t.count[0], t.count[1], high, len(across[0]), c}, high*line, t.size[1]*c, line, c, 1))
}

// convolve returns the convolution, given its transformed kernel, and sums that
// are finite only if all of that is right. So many rows of tiles make a band.
func (t tiling) convolve(kernel *graph.Node, bandRows int) (y, check *graph.Node) {
	down, across := t.transforms()
	rows, columns, high, wide, tall := t.batch*t.count[0], t.count[1], t.points[0], t.points[1], t.size[0]
	bands, tiles, points, c, f := rows/bandRows, bandRows*columns, high*wide, t.depth, t.filters
	x := strided(t.transformed(t.images, down.image, across.image), []int{bands, points, tiles, c}, tiles*points*c, c, points*c, 1)
	y = graph.Dot(x, []int{3}, []int{0, 1}, strided(kernel, []int{bands, points, c, f}, 0, c*f, f, 1), []int{2}, []int{0, 1})

	line := columns * f
	y = down.output.times(strided(y, []int{bands, bandRows, wide, high, line}, points*tiles*f, line, tiles*f, wide*tiles*f, 1))
	// The transforms multiply by their zeros too, so the first row has met every
	// number so far. No sum from here on is larger than its largest term.
	check = graph.Reduce(graph.OpAdd, strided(y, []int{bands, bandRows * wide, line}, bandRows*wide*tall*line, tall*line, 1), 1, 2)
	y = across.output.times(strided(y, []int{rows, tall, columns, wide, f}, wide*tall*line, line, f, tall*line, 1))
	line *= t.size[1]
	return strided(y, []int{t.batch, t.places[0], t.places[1], f}, t.count[0]*tall*line, line, f, 1), check
}

// kernelGradient returns Gᵀ [ Σ over tiles (A dy Aᵀ) ⊙ (Bᵀ d B) ] G, and sums as convolve does.
func (t tiling) kernelGradient() (y, check *graph.Node) {
	down, across := t.transforms()
	points := t.points[0] * t.points[1]
	byPoint := func(x *graph.Node, channels int) *graph.Node {
		return graph.Apply(graph.OpCopy, strided(x, []int{points, t.tiles(), channels}, channels, points*channels, 1))
	}
	x := byPoint(t.transformed(t.images, down.image, across.image), t.depth)
	dy := reshape(t.other, t.batch, t.places[0], t.places[1], t.filters)
	dy = byPoint(t.transformed(dy, down.output.transposed(), across.output.transposed()), t.filters)
	y = graph.Reshape(graph.Dot(x, []int{1}, []int{0}, dy, []int{1}, []int{0}), points, t.depth*t.filters)
	y = kronecker(down.kernel, across.kernel).transposed().times(y)
	return y, graph.Reduce(graph.OpAdd, y, 0, 2)
}

func strided(x *graph.Node, dims []int, strides ...int) *graph.Node {
	return graph.View(x, dims, layouts.Strided{Strides: strides})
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
