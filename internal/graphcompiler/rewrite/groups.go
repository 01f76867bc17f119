package rewrite

import (
	"cmp"
	"math"
	"math/bits"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/layouts"
)

// groups takes the scales, zero points and offsets of quantised weights out of the
// depth loop. Over a group of depths that share them,
//
//	Σ x·((q − z)·s + o) = (Σ x·q − z·Σ x)·s + o·Σ x
//
// and if x is quantised too, its scale joins them, and the sums are of integers.
type groups struct{ target.Description }

func (g groups) rule(_ *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node {
	if !isPlainDot(n) || n.Shape.DType != layouts.Float32 || hasWindows(args[0]) {
		return nil
	}
	return g.product(args[0], args[1])
}

// product returns x × y in groups, or nil if that is not the best way.
func (g groups) product(x, y *graph.Node) *graph.Node {
	weights, ok := groupable(y)
	if !ok {
		return g.inTurns(x, y, weights)
	}
	w, rows, inRows := affineOf(y, rightDepth), x.Shape.Dims[leftRows], weights.staysInRows(y.Shape.Dims)
	if inRows && rows == 1 { // the plain template streams those best
		return nil
	}
	var p *groupedProduct
	if !inRows || rows > fewRows || 2*rows > fewRows && w.fewBits() { // enough to pay for zipping
		p = g.ofIntegers(affineOf(x, leftDepth), w, weights)
	}
	// Whole bytes are as fast the usual way if a column has one scale, or if they need no transposing there.
	inPlace := inRows || rows == 1 && weights.changes() && Source(w.codes) == weights.Node
	if p == nil && (w.fewBits() && (!inRows || rows <= 8*fewRows) || w.run < y.Shape.Dims[rightDepth] && !inPlace) {
		p = g.ofFloats(x, w)
	}
	if p == nil {
		return nil
	}
	return p.node()
}

// inTurns makes a product for each of the columns that share an element, and weaves the results together.
func (g groups) inTurns(x, y *graph.Node, weights Leaf) *graph.Node {
	const most = 4
	dims := y.Shape.Dims
	turns := weights.sharers(dims, rightColumns)
	if turns == 1 || turns > most || dims[rightColumns]%turns != 0 {
		return nil
	}
	parts := make([]*graph.Node, turns)
	for i := range parts {
		part := g.product(x, graph.Slice(y, []int{0, 0, i}, dims, []int{1, 1, turns}))
		if part == nil {
			return nil
		}
		parts[i] = graph.Reshape(part, part.Shape.Size(), 1)
	}
	return graph.Reshape(graph.Concat(1, parts...), dims[0], x.Shape.Dims[leftRows], dims[rightColumns])
}

// groupable returns the memory that an operand's codes come from, if it is compressed and
// suits a product in groups: no two columns share an element, and the codes lie along
// the depth or the columns unless they can be packed.
func groupable(y *graph.Node) (weights Leaf, ok bool) {
	decoding, dims := Decode(y), y.Shape.Dims
	weights = decoding.main()
	return weights, len(decoding.Steps) > 0 && dims[rightColumns] >= minColumns && !hasWindows(y) && !isWide(weights.Node) &&
		weights.sharers(dims, rightColumns) == 1 && (!weights.changes() || weights.liesAlong(dims, rightDepth) || weights.liesAlong(dims, rightColumns))
}

// staysInRows reports whether weights can be neither packed nor transposed into words.
func (l Leaf) staysInRows(dims []int) bool { return l.changes() && !l.liesAlong(dims, rightDepth) }

// fewBits reports whether the codes need less than a byte.
func (a affine) fewBits() bool {
	codes := rangeOf(a.codes)
	return codes.small() && codes.greatest-codes.least < math.MaxInt8 || SmallTable(Source(a.codes))
}

// groupedProduct is a product whose operands have been taken apart.
type groupedProduct struct {
	words     layouts.Words
	group     int
	x, y      *graph.Node
	sums      *graph.Node // of each group of x
	leftScale *graph.Node
	right     factors
}

// groupIn returns the size of the groups that a run is cut into, or 0 if none is good.
func groupIn(run int) int {
	group := maxBlock
	for group > 0 && run%group != 0 {
		group -= minGroup
	}
	return group
}

func (g groups) ofFloats(x *graph.Node, w affine) *groupedProduct {
	group := groupIn(w.run)
	if group == 0 {
		return nil
	}
	p := &groupedProduct{group: group, x: x, y: graph.Convert(w.codes, layouts.Float32), right: w.factors(group),
		sums: graph.Reduce(graph.OpAdd, cutUp(x, leftDepth, group), leftDepth+1)}
	// Codes that can number the lanes are looked up, and a constant joins their table for nothing.
	if z, r := p.right.zero, rangeOf(w.codes); z != nil && r.small() && r.greatest-r.least < int64(g.Lanes(4)) {
		if zero := rangeOf(z); zero.least == zero.greatest {
			p.y, p.right.zero = graph.Sub(p.y, graph.ScalarLike(p.y, float64(zero.least))), nil
		}
	}
	return p
}

// ofIntegers returns nil unless both operands have codes that a dot atom takes.
func (g groups) ofIntegers(x, w affine, weights Leaf) *groupedProduct {
	group, codes := groupIn(ints.GCD(x.run, w.run)), rangeOf(w.codes)
	if group == 0 || !rangeOf(x.codes).small() || !codes.within(rangeOfType(layouts.Int8)) && !codes.within(rangeOfType(layouts.Uint8)) {
		return nil
	}
	words := layouts.Words{}
	if short := g.shortGroup(x, codes, group); short > 0 {
		words, group = layouts.ByteQuads.Swapped(), short
	}
	left, inGroups := x.factors(group), graph.Convert(cutUp(x.codes, leftDepth, group), layouts.Int32)
	if left.zero != nil { // taking it out would need the sums of the weights
		inGroups = graph.Sub(inGroups, reshape(left.zero, append(left.zero.Shape.Dims[:3:3], 1)...))
	}
	p := &groupedProduct{words: cmp.Or(words, g.atomFor(rangeOf(inGroups))), group: group, leftScale: left.scale, right: w.factors(group)}
	largest := codes.magnitude()
	if p.right.zero != nil {
		largest += rangeOf(p.right.zero).magnitude()
	}
	if !p.words.Valid() || left.offset != nil || largest*rangeOf(inGroups).magnitude()*float64(group) > math.MaxInt32 {
		return nil
	}
	if p.x = x.codes; left.zero != nil {
		p.x = reshape(inGroups, x.codes.Shape.Dims...)
	}
	p.x, p.sums = graph.Convert(p.x, p.words.Left), graph.Reduce(graph.OpAdd, inGroups, leftDepth+1)
	p.recode(w.codes, codes)
	// Codes that lie as far apart in memory as in a word get there with one shift and one mask.
	apart := 4 / p.words.Depths() * weights.sharers(w.codes.Shape.Dims, rightDepth) / weights.Node.Shape.DType.Size()
	if apart > 1 && group%(apart*p.words.Depths()) == 0 {
		p.x, p.y = dealt(p.x, leftDepth, group/apart, apart), dealt(p.y, rightDepth, group/apart, apart)
	}
	if !liesInWords(p.x, p.words.Depths()) {
		p.x = graph.Apply(graph.OpCopy, p.x)
	}
	return p
}

// shortGroup returns a part of a group whose products can be summed in the two halves of a
// lane, if that is how the target multiplies bytes and the part is not too short, or else 0.
func (g groups) shortGroup(x affine, codes interval, group int) int {
	if !g.ShortSums || g.Multiplies(layouts.ByteQuads) || x.factors(group).zero != nil || !rangeOf(x.codes).within(rangeOfType(layouts.Int8)) {
		return 0
	}
	largest := codes.greatest
	if codes.least < 0 {
		largest = 2*codes.signBit() - 1
	}
	for part := group; part >= 2*minGroup; part -= minGroup {
		if group%part == 0 && int64(part/2)*largest*-math.MinInt8 <= math.MaxInt16 {
			return part
		}
	}
	return 0
}

// signBit returns the least power of two that is above the integers, and whose negative is not.
func (i interval) signBit() int64 { return 1 << bits.Len64(uint64(max(i.greatest, -i.least-1))) }

// atomFor returns the atom that takes the most of some left operands at a time, or none.
func (g groups) atomFor(left interval) layouts.Words {
	for _, kind := range []layouts.Words{layouts.ByteQuads.Swapped(), layouts.ByteQuads, layouts.SignedQuads, layouts.Int16Pairs} {
		if g.Multiplies(kind) && left.within(rangeOfType(kind.Left)) {
			return kind
		}
	}
	return layouts.Words{}
}

// recode sets the right operand. Flipping the codes' top bit moves them, and their
// zero point, into the range of the words, and spares extending their signs.
func (p *groupedProduct) recode(codes *graph.Node, r interval) {
	t, top, half := p.words.Right, int64(0), r.signBit()
	switch limit := rangeOfType(t).greatest; {
	case r.least < 0 && 2*half-1 <= limit:
		top = half
	case r.greatest > limit:
		top = -half / 2
	}
	if p.y = codes; top != 0 {
		scalar := func(c int64) *graph.Node { return codes.Graph().Scalar(layouts.Int32, float64(c)) }
		bit := max(top, -top)
		p.y = graph.Apply(graph.OpAnd, graph.Apply(graph.OpXor, graph.Convert(codes, layouts.Int32), scalar(bit)), scalar(2*bit-1))
		p.right.zero = combine(graph.OpAdd, p.right.zero, reshape(scalar(top), 1, 1, 1))
	}
	p.y = graph.Convert(p.y, t)
}

// dealt reorders an axis so that elements that were apart become runs of a length.
func dealt(x *graph.Node, axis, length, apart int) *graph.Node {
	dims := x.Shape.Dims
	outer, inner := layouts.Product(dims[:axis+1])/length/apart, layouts.Product(dims[axis+1:])
	return graph.Reshape(graph.Transpose(graph.Reshape(x, outer, length, apart, inner), 0, 2, 1, 3), dims...)
}

func (p *groupedProduct) node() *graph.Node {
	g, t := p.x.Graph(), p.sums.Shape.DType
	zero, one := g.Scalar(layouts.Float32, 0), g.Scalar(layouts.Float32, 1)
	f := graph.Factors{Start: [2]*graph.Node{g.Scalar(t, 0), g.Scalar(t, 1)}, Scale: [2]*graph.Node{one, one}, Offset: [2]*graph.Node{zero, one}}
	switch z := p.right.zero; {
	case z == nil:
	case z.Shape.Size() == 1:
		f.Start[0] = graph.Mul(p.sums, graph.Apply(graph.OpNeg, graph.Convert(z, t)))
	default:
		f.Start = [2]*graph.Node{graph.Apply(graph.OpNeg, p.sums), graph.Convert(z, t)}
	}
	var afterwards []*graph.Node // scales that are the same for all groups
	sums := graph.Convert(p.sums, layouts.Float32)
	switch s := p.leftScale; {
	case s == nil:
	case s.Shape.Dims[leftDepth] == 1:
		afterwards = append(afterwards, s)
	default:
		f.Scale[0], sums = s, graph.Mul(sums, s)
	}
	switch s := p.right.scale; {
	case s == nil:
	case s.Shape.Dims[rightDepth] == 1 && p.right.offset == nil:
		afterwards = append(afterwards, s)
	default:
		f.Scale[1] = s
	}
	if p.right.offset != nil {
		f.Offset = [2]*graph.Node{sums, p.right.offset}
	}
	for _, pair := range []*[2]*graph.Node{&f.Start, &f.Scale, &f.Offset} {
		d := p.sums.Shape.Dims
		*pair = [2]*graph.Node{graph.Broadcast(pair[0], d...), graph.Broadcast(pair[1], d[0], d[leftDepth], p.y.Shape.Dims[rightColumns])}
	}
	product := graph.DotGroups(p.words, p.x, p.y, p.group, f)
	for _, scale := range afterwards {
		product = graph.Mul(product, scale)
	}
	return product
}
