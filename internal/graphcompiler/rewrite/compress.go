package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/quant"
	"github.com/kiln/kiln/layouts"
)

// Precision names the formats that products may narrow their operands to:
// "bf16", "int8" or, for weights, "int4". Any other name leaves them alone.
type Precision struct {
	Weights, Math string
	Winograd      bool // whether convolutions may round as that algorithm does
}

const (
	// Smaller weights stay in L1 as they are, and narrower ones are mostly scales or padding.
	minWeights, minDepth, minColumns = 4096, quant.Group, 8
	// The products of bytes at more depths could overflow an i32.
	maxByteDepth = 1 << 17
)

// compressor narrows the weights of products, and maybe their activations.
type compressor struct {
	Precision
	folder Folder
	floats []int // by node: how many floats of constants and frozen parameters it is made of, or variable
}

func compress(p graph.Function, folder Folder) (graph.Function, error) {
	if folder == nil || !slices.Contains([]string{"bf16", "int8", "int4"}, folder.Precision().Weights) {
		return p, nil
	}
	c := compressor{folder.Precision(), folder, make([]int, len(p.Graph.Nodes()))}
	for _, n := range p.Live() {
		c.floats[n.ID()] = c.count(n)
	}
	p, err := rebuild(p, c.rule)
	if err != nil {
		return p, err
	}
	return simplify(p)
}

func (c compressor) count(n *graph.Node) (floats int) {
	switch {
	case n.Frozen && c.folder.IsDerived(slices.Index(n.Graph().Parameters(), n)): // Winograd's filters are too delicate
		return variable
	case n.Kind == graph.KindConstant || n.Frozen:
		if n.Shape.DType.Is(layouts.Float) && n.Shape.DType.Size() > 1 {
			return n.Shape.Size()
		}
	case n.Kind != graph.KindView && n.Kind != graph.KindConcat && n.Kind != graph.KindElementwise:
		return variable
	}
	for _, arg := range n.Args {
		if c.floats[arg.ID()] == variable {
			return variable
		}
		floats = min(floats+c.floats[arg.ID()], layouts.MaxElements)
	}
	return floats
}

// isWeights reports whether an operand never changes, and is not compressed already.
// A batch of matrices must be stored, as that of a mixture of experts is.
func (c compressor) isWeights(n *graph.Node) bool {
	d := n.Shape.Dims
	return 2*c.floats[n.ID()] >= d[1]*d[2] && !hasWindows(n) && (d[0] == 1 || repeats(n, 0) || len(Source(n).Args) == 0)
}

func (c compressor) rule(_ *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node {
	if !isPlainDot(n) || !n.Shape.DType.Is(layouts.Float) {
		return nil
	}
	isLiteral := func(i int) bool { return Source(n.Args[i]).Kind == graph.KindConstant }
	left, right := c.isWeights(n.Args[0]), c.isWeights(n.Args[1])
	var product *graph.Node
	switch {
	case isLiteral(0) && isLiteral(1): // it folds
	case c.Math == "int8" && !right && isQuantised(args[1], rightDepth):
		product = narrowActivations(args[0], args[1])
	case right && (!left || !isLiteral(0)):
		product = c.product(args[0], args[1])
	case left && !isQuantised(args[1], rightDepth):
		if product = c.product(transposed(args[1]), transposed(args[0])); product != nil {
			product = transposed(product)
		}
	default:
		for _, w := range args {
			if source := Source(w); source.Kind == graph.KindParameter && w.Shape.Dims[0] == 1 && !isSmall(w) {
				c.folder.PassOver(source)
			}
		}
	}
	if product == nil {
		return nil
	}
	return graph.Convert(product, n.Shape.DType)
}

func isQuantised(n *graph.Node, depth int) bool {
	return n.Shape.DType == layouts.Float32 && affineOf(n, depth).codes.Shape.DType.Is(layouts.Integer)
}

// narrowActivations returns x × w, for weights that came quantised, with x in bytes
// whose scales change where theirs do. It returns nil if that would not pay.
func narrowActivations(x, w *graph.Node) *graph.Node {
	batch, rows, depth := x.Shape.Dims[0], x.Shape.Dims[leftRows], x.Shape.Dims[leftDepth]
	if batch > 1 || isSmall(w) || hasWindows(x) || isQuantised(x, leftDepth) {
		return nil
	}
	group := 0
	if run := affineOf(w, rightDepth).run; run < depth {
		group = run
	}
	return graph.MatMul(reshape(quant.Int8Rows(reshape(x, rows, depth), group).Values(), 1, rows, depth), reshape(w, w.Shape.Dims[1:]...))
}

func isSmall(w *graph.Node) bool {
	depth, columns := w.Shape.Dims[rightDepth], w.Shape.Dims[rightColumns]
	return depth < minDepth || columns < minColumns || depth*columns < minWeights
}

// product returns x × w with w compressed, or nil if that would not pay.
func (c compressor) product(x, w *graph.Node) *graph.Node {
	batch, rows, depth, columns := x.Shape.Dims[0], x.Shape.Dims[leftRows], x.Shape.Dims[leftDepth], w.Shape.Dims[rightColumns]
	switch {
	case isSmall(w):
		return nil
	case hasWindows(x):
		return c.convolution(x, w)
	case c.Weights == "bf16" && Source(beforeWidening(w)).Shape.DType.Size() == 2 && c.Math != "bf16":
		return nil
	case batch > 1 && repeats(w, 0):
		return reshape(c.compressed(reshape(x, 1, batch*rows, depth), graph.SliceAxis(w, 0, 0, 1)), batch, rows, columns)
	}
	return c.compressed(x, w)
}

// convolution is product for an x of sliding windows. Its weights are read so often that only
// narrow arithmetic pays. Groups or a scale for each window would copy them all, so each image has one scale.
func (c compressor) convolution(x, w *graph.Node) *graph.Node {
	rows, depth, columns := x.Shape.Dims[leftRows], x.Shape.Dims[leftDepth], w.Shape.Dims[rightColumns]
	switch c.Weights = c.Math; {
	case c.Math == "bf16" && liesInWords(x, 2):
		return c.compressed(x, w)
	case c.Math != "int8" || x.Shape.Dims[0] > 1 || !liesInWords(x, 4) || depth > maxByteDepth:
		return nil
	}
	source, space, at, _, _ := follow(x, leftRows)
	images := space[1]
	if _, last := at.Span(append([]int{1, 1}, space[2:]...)); last >= at.Strides[1] || images*at.Strides[1] != source.Shape.Size() {
		images = 1
	}
	pixels := quant.Int8Rows(reshape(source, images, source.Shape.Size()/images), 0)
	pixels.Codes, pixels.Scale.Block[0] = reshape(viewedAs(x, pixels.Codes), rows, depth), rows/images
	m, _ := c.quantised(reshape(w, depth, columns))
	return reshape(quant.DotQuantized(pixels, m, 1, nil), 1, rows, columns)
}

func (c compressor) compressed(x, w *graph.Node) *graph.Node {
	if c.Weights == "int4" {
		short := -x.Shape.Dims[leftDepth] & (quant.Group - 1)
		x, w = graph.Pad(x, graph.ScalarLike(x, 0), leftDepth, 0, short), graph.Pad(w, graph.ScalarLike(w, 0), rightDepth, 0, short)
	}
	batch, rows, depth, columns := x.Shape.Dims[0], x.Shape.Dims[leftRows], x.Shape.Dims[leftDepth], w.Shape.Dims[rightColumns]
	if c.Math == "bf16" {
		x = graph.Convert(x, layouts.BFloat16)
	}
	plain := func(w *graph.Node) *graph.Node {
		return batchDot(graph.Convert(x, layouts.Float32), graph.Convert(w, layouts.Float32))
	}
	if c.Weights == "bf16" {
		return plain(reshape(c.folder.Compressed(w, quant.BFloat16(reshape(w, batch*depth, columns)))[0], batch, depth, columns))
	}
	m, group := c.quantised(graph.Reshape(graph.Transpose(w, 1, 0, 2), depth, batch*columns))
	switch {
	case c.Math == "int8" && batch == 1 && depth <= maxByteDepth:
		return reshape(quant.DotQuantized(quant.Int8Rows(reshape(x, rows, depth), group), m, 1, nil), 1, rows, columns)
	case batch > 1:
		return plain(transposed(reshape(m.Values(), batch, columns, depth)))
	case c.Math == "bf16" && group > 0:
		return plain(graph.Convert(transposed(reshape(m.Values(), 1, columns, depth)), layouts.BFloat16))
	case c.Math == "bf16": // which holds every byte exactly
		sums := plain(graph.Convert(transposed(reshape(m.Codes, 1, columns, depth)), layouts.BFloat16))
		return graph.Mul(sums, reshape(m.Scale.Values, columns))
	}
	return reshape(quant.Dot(reshape(x, rows, depth), m, 1), 1, rows, columns)
}

// quantised compresses a matrix of [depth, columns], and says how many depths share a scale.
func (c compressor) quantised(w *graph.Node) (m quant.Matrix, group int) {
	if m = quant.Int8Columns(w); c.Weights == "int4" {
		m = quant.Int4Columns(w)
	}
	parts := c.folder.Compressed(w, Source(m.Codes), Source(m.Scale.Values))
	m.Codes, m.Scale.Values = viewedAs(m.Codes, parts[0]), viewedAs(m.Scale.Values, parts[1])
	return m, m.Scale.Block[1]
}
