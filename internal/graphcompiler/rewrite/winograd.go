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
	constant, sides := constants(p), map[*graph.Node][]side{}
	fixed := func(kernel *graph.Node) bool { return constant[kernel.ID()] || Source(kernel).Frozen }
	r := newRetry(p, func(n *graph.Node) bool {
		if n.Kind != graph.KindDot || !n.Shape.DType.Is(layouts.Float) || n.Words.Valid() || constant[n.ID()] {
			return false
		}
		if c, ok := asConvolution(n.Args[0], n.Args[1]); ok && len(Decode(c.other).Steps) == 0 { // compressed weights stay compressed
			sides[n] = c.fastestSides(d, !c.gradient && fixed(c.other))
		}
		return sides[n] != nil
	})
	return r.rewrite(folder.Defer, func(n *graph.Node, args []*graph.Node) (y, check *graph.Node) {
		c, _ := asConvolution(args[0], args[1])
		c.other = graph.Convert(c.other, n.Shape.DType.Wide())
		switch t := (tiling{c, sides[n]}); {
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

// kernelTransform returns G for all the sides at once, the dimensions of the kernel once it is padded to whole
// parts, and the order in which G takes the axes that those are cut into.
func (t tiling) kernelTransform() (g matrix, padded, cut, order []int) {
	var spans, others []int
	for a, s := range t.outer() {
		padded, cut, others = append(padded, s.taps), append(cut, s.taps), append(others, a)
	}
	g = matrix{{1}}
	for _, s := range t.sides {
		spans, others = append(spans, len(cut)+1), append(others, len(cut), len(cut)+2)
		g, padded, cut = kronecker(g, s.transforms().kernel), append(padded, s.covered().taps), append(cut, s.pieces(), s.span, s.stride)
	}
	return g, append(padded, t.depth*t.filters), append(cut, t.depth*t.filters), slices.Concat(spans, others, []int{len(cut)})
}

func (t tiling) kernelDims() (dims []int) {
	for _, s := range t.axes {
		dims = append(dims, s.taps)
	}
	return append(dims, t.depth*t.filters)
}

// transformedKernel returns G g Gᵀ, as [point, part × channel × filter].
func (t tiling) transformedKernel() *graph.Node {
	g, padded, cut, order := t.kernelTransform()
	kernel := paddedTo(reshape(t.other, t.kernelDims()...), padded)
	_, _, parts := t.sizes()
	return g.times(graph.Reshape(graph.Transpose(graph.Reshape(kernel, cut...), order...), len(g[0]), parts*t.depth*t.filters))
}

// paddedTo puts zeros at the end of each axis that is too short.
func paddedTo(x *graph.Node, dims []int) *graph.Node {
	for a, size := range dims {
		if x.Err() == nil {
			x = graph.Pad(x, graph.ScalarLike(x, 0), a, 0, max(size-x.Shape.Dims[a], 0))
		}
	}
	return x
}

// transformed applies a matrix along each side of the patch of x under each tile, and returns [tile, point, part × channel].
func (t tiling) transformed(x *graph.Node, matrices ...matrix) *graph.Node {
	outer, dims := t.outer(), slices.Clone(x.Shape.Dims)
	for i, s := range t.sides {
		dims[len(outer)+i] = s.covered().extent()
	}
	if x = graph.Convert(paddedTo(x, dims), x.Shape.DType.Wide()); x.Err() != nil {
		return x
	}
	pitches := layouts.RowMajor(x.Shape.Dims).Strides
	var tiles, points, parts []run
	for a, s := range outer {
		tiles, parts = append(tiles, run{s.places, s.stride * pitches[a]}), append(parts, run{s.taps, s.dilation * pitches[a]})
	}
	line := 0
	for i, s := range t.sides {
		line = pitches[len(outer)+i]
		step := s.stride * s.dilation * line
		tiles, parts = append(tiles, run{s.count(), s.size * step}, run{s.dilation, line}), append(parts, run{s.pieces(), s.span * step}, run{s.stride, line})
		patches := walk(x, tiles, points, parts, []run{{s.points(), step}, {line, 1}})
		x = matrices[i].times(graph.Reshape(patches, trips(tiles, points, parts), s.points(), line))
		high := len(matrices[i])
		part := high * line
		point := trips(parts) * part
		tiles, points, parts = []run{{trips(tiles), trips(points) * point}}, []run{{trips(points), point}, {high, line}}, []run{{trips(parts), part}}
	}
	if x = walk(x, tiles, points, parts, []run{{line, 1}}); trips(parts) > 1 { // which the last transform does as it stores
		x = graph.Apply(graph.OpCopy, x)
	}
	return x
}

func (t tiling) transformedImages() *graph.Node {
	var matrices []matrix
	for _, s := range t.sides {
		matrices = append(matrices, s.transforms().image)
	}
	return t.transformed(t.images, matrices...)
}

// convolve returns the convolution, given its transformed kernel, and sums that
// are finite only if all of that is right. So many rows of tiles make a band.
func (t tiling) convolve(kernel *graph.Node, bandRows int) (y, check *graph.Node) {
	tiles, points, parts := t.sizes()
	down, rows := t.sides[0], t.rows()
	bands, columns, high, tall, c, f := rows/bandRows, tiles/rows, down.points(), down.size, parts*t.depth, t.filters
	tiles /= bands
	x := strided(t.transformedImages(), []int{bands, points, tiles, c}, tiles*points*c, c, points*c, 1)
	y = graph.Dot(x, []int{3}, []int{0, 1}, strided(kernel, []int{bands, points, c, f}, 0, c*f, f, 1), []int{2}, []int{0, 1})

	line, wide := columns*f, points/high
	y = down.transforms().output.times(strided(y, []int{bands, bandRows, wide, high, line}, points*tiles*f, line, tiles*f, wide*tiles*f, 1))
	// The transforms multiply by their zeros too, so the first row has met every
	// number so far. No sum from here on is larger than its largest term.
	check = graph.Reduce(graph.OpAdd, strided(y, []int{bands, bandRows * wide, line}, bandRows*wide*tall*line, tall*line, 1), 1, 2)
	if across := t.sides[len(t.sides)-1]; len(t.sides) > 1 {
		pixels := across.dilation * f
		y = across.transforms().output.times(strided(y, []int{rows, tall, line / pixels, wide, pixels}, wide*tall*line, line, pixels, tall*line, 1))
	}
	covered := t.resultDims()
	for i, s := range t.sides {
		covered[len(t.outer())+i] = s.covered().places
	}
	return graph.View(y, t.resultDims(), layouts.RowMajor(covered)), check
}

func (t tiling) resultDims() (dims []int) {
	for _, s := range t.axes {
		dims = append(dims, s.places)
	}
	return append(dims, t.filters)
}

// kernelGradient returns Gᵀ [ Σ over tiles (A dy Aᵀ) ⊙ (Bᵀ d B) ] G, and sums as convolve does.
func (t tiling) kernelGradient() (y, check *graph.Node) {
	tiles, points, parts := t.sizes()
	byPoint := func(x *graph.Node, channels int) *graph.Node {
		return graph.Apply(graph.OpCopy, strided(x, []int{points, tiles, channels}, channels, points*channels, 1))
	}
	var results tiling // as the images of a kernel with one tap
	var matrices []matrix
	for _, s := range t.axes {
		results.axes = append(results.axes, sliding{s.places, 1, 1, s.dilation})
	}
	for i, s := range t.sides {
		results.sides, matrices = append(results.sides, side{results.axes[len(t.outer())+i], s.size, 1}), append(matrices, s.transforms().output.transposed())
	}
	x, dy := byPoint(t.transformedImages(), parts*t.depth), byPoint(results.transformed(reshape(t.other, t.resultDims()...), matrices...), t.filters)
	g, padded, cut, order := t.kernelTransform()
	y = g.transposed().times(graph.Reshape(graph.Dot(x, []int{1}, []int{0}, dy, []int{1}, []int{0}), points, parts*t.depth*t.filters))
	check = graph.Reduce(graph.OpAdd, y, 0, 2)
	turned := make([]int, len(order))
	for i, a := range order {
		turned[i] = cut[a]
	}
	return graph.View(sorted(graph.Reshape(y, turned...), order), t.kernelDims(), layouts.RowMajor(padded)), check
}
