package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/tile"
	"github.com/kiln/kiln/layouts"
)

// words gives the dots of narrow numbers to the target's dot atoms.
type words struct{ target.Description }

func (w words) rule(_ *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node {
	t := n.Shape.DType
	if !isPlainDot(n) || t.Size() > 4 || t.Is(layouts.Complex) {
		return nil
	}
	x, y := narrowed(args[0], leftDepth), narrowed(args[1], rightDepth)
	kind := w.choose(x.codes.Shape.DType, y.codes.Shape.DType)
	if tiled := w.forTiles(x.codes, y.codes); tiled.Valid() {
		kind = tiled
	}
	if !kind.Valid() || !w.atomPays(kind, x.codes, y.codes) {
		return nil
	}
	right := y.codes
	if computedAcross(kind, right) {
		right = transposed(graph.Apply(graph.OpCopy, graph.Convert(transposed(right), kind.Right)))
	}
	if kind.Left.Is(layouts.Float) {
		return dotOfWords(kind, x.codes, right, t)
	}
	if kind.Left.Size() == 1 {
		x = x.flippedTo(kind.Left)
	}
	// Σ (x − a)(y − b) = Σ xy − a Σ y − b Σ (x − a). The corrections are built
	// first, so that subtracting them can be the product's epilogue.
	var correction, sum *graph.Node
	if y.zero != nil {
		correction = graph.Mul(y.zero, x.rowSums())
	}
	if x.zero == nil {
		sum = dotOfWords(kind, x.codes, right, layouts.Int32)
	} else {
		sum = lessZero(kind, x, right)
	}
	if correction != nil {
		sum = graph.Sub(sum, correction)
	}
	return graph.Convert(sum, t)
}

// choose returns the atom that takes the most of two types at a time, or none.
// It leaves the right operand's bits alone, so that weights are read as they lie.
func (w words) choose(x, y layouts.DType) layouts.Words {
	isByte := func(t layouts.DType) bool { return t == layouts.Int8 || t == layouts.Uint8 }
	var kinds []layouts.Words
	switch {
	case isByte(x) && isByte(y): // if need be, with the left one's signedness changed
		kinds = append(kinds, layouts.Words{Left: x, Right: y}, layouts.Words{Left: layouts.Uint8, Right: y}, layouts.Words{Left: layouts.Int8, Right: y}, layouts.Int16Pairs)
	case (isByte(x) || x == layouts.Int16) && (isByte(y) || y == layouts.Int16):
		kinds = append(kinds, layouts.Int16Pairs)
	case x == layouts.BFloat16 && y == x:
		kinds = append(kinds, layouts.BFloat16Pairs)
	}
	if i := slices.IndexFunc(kinds, w.Multiplies); i >= 0 {
		return kinds[i]
	}
	return layouts.Words{}
}

// forTiles returns the operands' own types if tile registers are to multiply those, or else none.
func (w words) forTiles(x, y *graph.Node) layouts.Words {
	kind := layouts.Words{Left: x.Shape.DType, Right: y.Shape.DType}
	if !w.MultipliesTiles(kind) || x.Shape.Dims[leftRows] < tile.FewestUnitRows {
		return layouts.Words{}
	}
	return kind
}

// atomPays reports whether an atom saves more than it costs to make the words.
func (w words) atomPays(kind layouts.Words, x, y *graph.Node) bool {
	rows, depth, columns := x.Shape.Dims[leftRows], y.Shape.Dims[rightDepth], y.Shape.Dims[rightColumns]
	decoding := Decode(y)
	switch {
	case depth < kind.Depths() || 4*columns <= w.Lanes(4):
		return false
	case hasWindows(y) || hasWindows(x) && !liesInWords(x, kind.Depths()) && !hasPixels(x): // a copy would be far larger
		return false
	case kind.Left.Is(layouts.Float) && len(decoding.Steps) > 0, computedAcross(kind, y): // the words take rounding, or a pass of their own
		return rows > 4*fewRows
	case rows > fewRows || isFixed(y):
		return true
	case depth%kind.Depths() != 0 && !leavesTail(kind, x, y): // padding is a copy
		return false
	case len(decoding.Steps) == 0 && y.Shape.DType == kind.Right && !w.Scalar && decoding.main().liesAlong(y.Shape.Dims, rightColumns):
		return true // zipping rows is cheaper than widening them
	}
	return !decoding.main().changes() || !kind.Left.Is(layouts.Float) && rows > 1
}

// computedAcross reports whether y's words must be computed from memory that
// changes and lies along the depth. Only words that are stored transpose well.
func computedAcross(kind layouts.Words, y *graph.Node) bool {
	decoding := Decode(y)
	weights := decoding.main()
	return (len(decoding.Steps) > 0 || y.Shape.DType != kind.Right) && weights.changes() && weights.liesAlong(y.Shape.Dims, rightDepth)
}

// leavesTail reports whether the depths that fill no word are better left to the epilogue than padded, which copies y.
func leavesTail(kind layouts.Words, x, y *graph.Node) bool {
	depth := y.Shape.Dims[rightDepth]
	tail := depth % kind.Depths()
	return tail > 0 && 2*tail*x.Shape.Dims[leftRows] <= depth && !isFixed(y) && !hasWindows(x)
}

// dotOfWords returns x × y as type t, with the depth padded to whole words, or else cut short.
func dotOfWords(kind layouts.Words, x, y *graph.Node, t layouts.DType) *graph.Node {
	if depth := y.Shape.Dims[rightDepth]; leavesTail(kind, x, y) {
		whole := depth - depth%kind.Depths()
		sum := dotOfWords(kind, graph.SliceAxis(x, leftDepth, 0, whole), graph.SliceAxis(y, rightDepth, 0, whole), kind.Sum())
		for k := whole; k < depth; k++ {
			left, right := graph.SliceAxis(x, leftDepth, k, k+1), graph.SliceAxis(y, rightDepth, k, k+1)
			sum = graph.Add(sum, graph.Mul(graph.Convert(left, kind.Sum()), graph.Convert(right, kind.Sum())))
		}
		return graph.Convert(sum, t)
	}
	padded := func(x *graph.Node, axis int) *graph.Node {
		return graph.Pad(x, graph.ScalarLike(x, 0), axis, 0, -x.Shape.Dims[axis]&(kind.Depths()-1))
	}
	x = mapped(x, func(x *graph.Node) *graph.Node { return graph.Convert(x, kind.Left) })
	if !liesInWords(x, kind.Depths()) && hasPixels(x) { // each is padded, and the windows are still read where they lie
		c, _ := asWindows(x)
		kernel := padded(graph.Reshape(y, y.Shape.Dims[rightDepth]/c.depth, c.depth, y.Shape.Dims[rightColumns]), 1)
		x = c.windowsOf(padded(c.images, len(c.axes)))
		y = graph.Reshape(kernel, 1, x.Shape.Dims[leftDepth], y.Shape.Dims[rightColumns])
	}
	x, y = padded(x, leftDepth), graph.Convert(padded(y, rightDepth), kind.Right)
	if !liesInWords(x, kind.Depths()) {
		x = graph.Apply(graph.OpCopy, x)
	}
	return graph.DotWords(kind, t, x, []int{leftDepth}, []int{0}, y, []int{rightDepth}, []int{0})
}

// lessZero returns (x.codes − x.zero) × y. That needs the sums of y's columns, which
// fold if it is constant. Otherwise, for few rows, a row of ones saves reading y again.
func lessZero(kind layouts.Words, x operand, y *graph.Node) *graph.Node {
	d := x.codes.Shape.Dims
	rows := d[leftRows]
	if isFixed(y) || rows > max(8*fewRows, d[leftDepth]/16) {
		correction := graph.Mul(x.zero, graph.ReduceKeep(graph.OpAdd, graph.Convert(y, layouts.Int32), rightDepth))
		return graph.Sub(dotOfWords(kind, x.codes, y, layouts.Int32), correction)
	}
	ones := graph.Broadcast(graph.ScalarLike(x.codes, 1), d[0], 1, d[leftDepth])
	sums := dotOfWords(kind, graph.Concat(leftRows, x.codes, ones), y, layouts.Int32)
	return graph.Sub(graph.SliceAxis(sums, leftRows, 0, rows), graph.Mul(x.zero, graph.SliceAxis(sums, leftRows, rows, rows+1)))
}

// isFixed reports whether n is a constant or frozen, or a few elementwise ops, views and concatenations away from such.
func isFixed(n *graph.Node) bool {
	d := Decoding{limit: maxDecoding}
	d.visit(n, nil, 0)
	return len(d.Steps) <= maxDecoding && !slices.ContainsFunc(d.Leaves, func(l Leaf) bool {
		return l.changes() && (l.Node.Kind != graph.KindConcat || slices.ContainsFunc(l.Node.Args, func(part *graph.Node) bool {
			return Leaf{Node: Source(part)}.changes()
		}))
	})
}
