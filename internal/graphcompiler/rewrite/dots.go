package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/microkernels/target"
)

// The axes of a dot's operands.
const (
	leftRows, leftDepth      = 1, 2
	rightDepth, rightColumns = 1, 2
)

const (
	// fewRows is how many rows are too few to pay for transposing the right operand.
	fewRows = 8
	// fewTaps is how many slices a resampled pixel may mix.
	fewTaps = 64
	// A dot deeper than maxDepth is cut up, as a tile of it would run for too long.
	// So is one deeper than sharedDepth whose result is too small to share out: each
	// part of it would read all of an operand again.
	maxDepth, sharedDepth, smallResult = 1 << 15, 1 << 11, 1 << 16
	// The gradient of weights is cut along its depth if its operands are overResult times its size. Each
	// thread then sums the rows that it has made, and only the small results pass between the cores.
	overResult = 10
	// A vector meets a matrix with up to narrowMatrix columns in pieces of about nearPiece elements.
	narrowMatrix, nearPiece = 512, 3 << 14
	// Few rows wait for memory, which is fastest when each thread reads whole rows
	// of the right operand: pieces of about streamPiece elements.
	streamPiece, minStreamDepth = 1 << 20, 128
	// Pieces keep whole the blocks of quantised weights, which have up to maxBlock.
	maxBlock = 256
)

// dots gives each dot the form that suits its shape. The matmul template has
// its vectors along the result's columns, which is no good if there are few, or
// if the right operand changes, lies the other way round, and meets few rows.
type dots struct {
	target.Description
	node *graph.Node // the dot in hand
}

func (d dots) rule(_ *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node {
	if n.Kind != graph.KindDot || n.Group() > 0 {
		return nil
	}
	d.node = n
	return d.dot(args[0], args[1])
}

func (d dots) dot(x, y *graph.Node) *graph.Node {
	batch, m, k, n := x.Shape.Dims[0], x.Shape.Dims[leftRows], x.Shape.Dims[leftDepth], y.Shape.Dims[rightColumns]
	lanes := d.Lanes(x.Shape.DType.Size())
	decoding := Decode(y)
	weights := decoding.main()
	changes := weights.changes() && !hasWindows(y) // which are read many times over
	// A sum of products decodes each weight again for each row.
	cheap := m == 1 || len(decoding.Steps) == 0 || len(decoding.Steps) == 1 && Widens(decoding.Steps[0])
	switch {
	case d.node.Words.Valid(): // only its depth may be cut
	case n == 1 && m > 1 && k > maxDownColumn && !hasWindows(x) && liesAlong(x, leftRows):
		return transposed(d.dot(transposed(y), transposed(x)))
	case m == 1 && k <= fewTaps && Source(y).Kind == graph.KindGather: // which then needs no memory
		return sumOfProducts(x, transposed(y))
	case k == 1 || n == 1:
		return sumOfProducts(x, transposed(y))
	case k >= lanes && m <= fewRows && changes && cheap && weights.liesAlong(y.Shape.Dims, rightDepth):
		if stride(x, leftDepth) != 1 || m > 1 && Widens(Source(x)) { // a tile has no registers to spare for widening its rows too
			x = copyOnce(x)
		}
		return transposed(sumOfProducts(transposed(y), x))
	case batch*m == 1 && n <= narrowMatrix && k > max(maxDownColumn, 8*n) && changes && len(decoding.Steps) == 0 &&
		weights.liesAlong(y.Shape.Dims, rightColumns) && !isMasked(x, maskSteps):
		return downColumns(x, y)
	case (k >= lanes && 4*n <= lanes || k >= 4*lanes && 2*n <= lanes && liesAlong(x, leftDepth)) && m >= lanes && !hasWindows(x):
		return transposed(d.dot(transposed(y), transposed(x)))
	}
	streamDepth := minStreamDepth * max(m/2, 1) // so that the partial sums stay small
	if m < n && changes && len(decoding.Steps) == 0 && !d.node.Words.Valid() {
		if windows, kernel := inKernelOrder(x, y); kernel != nil {
			return d.dot(windows, kernel)
		}
	}
	switch {
	case m <= fewRows && changes && weights.liesAlong(y.Shape.Dims, rightColumns) && k >= 2*streamDepth &&
		(k*n >= 2*streamPiece || batch == 1 && k*n >= streamPiece/4 && !isMasked(x, maskSteps)):
		return d.inPieces(x, y, max(min(streamPiece/n, k/2), streamDepth))
	case batch == 1 && m > 1 && k >= 2*minStreamDepth && k*(m+n) >= overResult*m*n && liesAlong(x, leftRows) && !hasWindows(x) && !hasWindows(y):
		return d.inPieces(x, y, min(k/2, sharedDepth))
	case k > 2*sharedDepth && batch*m*n <= min(k, smallResult) && m > fewRows:
		return d.inPieces(x, y, sharedDepth)
	case k > 2*sharedDepth && m <= sharedDepth && len(windowAxes(x, leftDepth)) > 1: // a block cannot be a part of an image
		return d.inPieces(x, y, sharedDepth)
	case k > maxDepth:
		return d.inPieces(x, y, maxDepth)
	}
	// Windows make a product for each line of an image, and each would transpose the weights again.
	if (len(windowAxes(x, leftRows)) > 1 || len(windowAxes(x, 0)) > 1) && changes && len(decoding.Steps) == 0 && !weights.liesAlong(y.Shape.Dims, rightColumns) {
		y = copyOnce(y)
	}
	return graph.DotWords(d.node.Words, d.node.Shape.DType, x, []int{leftDepth}, []int{0}, y, []int{rightDepth}, []int{0})
}

// inPieces sums a batch of shallower dots.
func (d dots) inPieces(x, y *graph.Node, depth int) *graph.Node {
	k := x.Shape.Dims[leftDepth]
	depth = pieceDepth(x, y, min(depth, maxDepth))
	depth += -depth & (d.node.Words.Depths() - 1)
	pieces := k / depth
	left, right := cutUp(x, leftDepth, depth), cutUp(y, rightDepth, depth)
	if x.Shape.Dims[leftRows] <= plan.StreamRows && depth%plan.Streams == 0 && streamsInRows(y) {
		left, right = graph.Apply(graph.OpCopy, dealt(left, 3, plan.Streams, depth/plan.Streams)), dealt(right, 2, plan.Streams, depth/plan.Streams)
	}
	sum := graph.Reduce(graph.OpAdd, graph.DotWords(d.node.Words, d.node.Shape.DType, left, []int{3}, []int{0, 2}, right, []int{2}, []int{0, 1}), 1)
	if done := pieces * depth; done < k {
		sum = graph.Add(sum, d.dot(graph.SliceAxis(x, leftDepth, done, k), graph.SliceAxis(y, rightDepth, done, k)))
	}
	return sum
}

// streamsInRows reports whether y is a large plain parameter of more than bytes, whose rows follow each other in memory.
func streamsInRows(y *graph.Node) bool {
	w, d := Source(beforeWidening(y)), y.Shape.Dims
	return w.Kind == graph.KindParameter && !w.Frozen && w.Shape.DType.Size() > 1 &&
		d[rightDepth]*d[rightColumns] >= 2*streamPiece && stride(y, rightDepth) == d[rightColumns]
}

// pieceDepth returns a depth near limit that keeps whole the rows of sliding
// windows, or else the blocks of quantised weights.
func pieceDepth(x, y *graph.Node, limit int) int {
	for _, extents := range [][]int{windowAxes(x, leftDepth), windowAxes(y, rightDepth)} {
		if len(extents) > 1 {
			return wholePiece(extents, limit)
		}
	}
	k, unit := x.Shape.Dims[leftDepth], 1
	for unit < maxBlock && 2*unit <= limit && k%(2*unit) == 0 {
		unit *= 2
	}
	return unit * pieceSize(k/unit, limit/unit)
}

// batchDot multiplies [batch,m,k] by [batch,k,n].
func batchDot(x, y *graph.Node) *graph.Node {
	return graph.Dot(x, []int{leftDepth}, []int{0}, y, []int{rightDepth}, []int{0})
}

// sumOfProducts returns [batch,m,n] from [batch,m,k] and [batch,n,k], as a reduction.
func sumOfProducts(x, y *graph.Node) *graph.Node {
	dims := []int{x.Shape.Dims[0], x.Shape.Dims[1], y.Shape.Dims[1], x.Shape.Dims[2]}
	return graph.Reduce(graph.OpAdd, graph.Mul(graph.BroadcastInDim(x, dims, 0, 1, 3), graph.BroadcastInDim(y, dims, 0, 2, 3)), 3)
}

// maskSteps is more than the ops of a softmax and its conversions.
const maskSteps = 10

// isMasked reports whether x comes from a Within by a few elementwise ops. If a dot's depth is
// cut, it can no longer skip what the mask hides.
func isMasked(x *graph.Node, steps int) bool {
	x = Source(x)
	return x.Kind == graph.KindWithin || steps > 0 && x.Kind == graph.KindElementwise &&
		slices.ContainsFunc(x.Args, func(arg *graph.Node) bool { return isMasked(arg, steps-1) })
}

// downColumns returns one row times a tall matrix, as a reduction. Its pieces are small enough
// to stay in cache after a loop that reads the same rows, as in the gradient of a linear model.
func downColumns(x, y *graph.Node) *graph.Node {
	d := y.Shape.Dims
	products := graph.Mul(graph.Broadcast(transposed(x), d...), y)
	return graph.Reshape(reduceIn(min(nearPiece/d[rightColumns], maxDownColumn), graph.OpAdd, products, []int{rightDepth}), d[0], 1, d[rightColumns])
}
