package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

const (
	// maxDecoding bounds the nodes that one product evaluates for each weight.
	maxDecoding = 32
	// A node is a leaf if each of its elements serves more than so many weights, as a scale does.
	maxShare = 8
)

// Decoding is how a dot's right operand comes from memory. If its leaves take
// much less memory than it would, the product computes the steps between them
// itself. Otherwise there are no steps, and the one leaf is the operand.
type Decoding struct {
	Steps       []*graph.Node
	Leaves      []Leaf
	limit, room int // on the steps, and the bytes of further leaves
}

// Leaf is a node that a decoding reads.
type Leaf struct {
	Node  *graph.Node
	views []*graph.Node // that lead to it from the operand
	bytes int           // of the part that is read
}

// Decode finds the decoding of a dot's right operand.
func Decode(y *graph.Node) Decoding {
	plain := stored(y)
	if x := Source(y); x.Kind != graph.KindElementwise && !SmallTable(x) {
		return plain
	}
	d := Decoding{limit: maxDecoding, room: plain.bytes() * 9 / 8}
	d.visit(y, nil, plain.bytes()/y.Shape.DType.Size())
	if d.overruns() || 4*d.bytes() > 3*plain.bytes() && !d.blanksRows() {
		return plain
	}
	return d
}

// blanksRows reports whether all that a decoding does is to hide whole rows, as of a cache that is
// not yet full. The product may skip those, and a stored copy could not.
func (d Decoding) blanksRows() bool {
	return len(d.Steps) == 1 && d.Steps[0].Op == graph.OpSelect && isSplat(d.Steps[0].Args[2], 0) &&
		Source(d.Steps[0].Args[0]).Shape.Size()*maxShare <= d.Steps[0].Shape.Size()
}

// Decodings returns the decodings of a dot's right operands. One in groups works out
// its factors too, unless they would be smaller stored, as each serves many weights.
func Decodings(dot *graph.Node) []Decoding {
	if dot.Group() == 0 {
		return []Decoding{Decode(dot.Args[1])}
	}
	var all []Decoding
	for i := 1; i < len(dot.Args); i += 2 {
		plain := stored(dot.Args[i])
		d := Decoding{limit: 2 * maxDecoding, room: 2 * plain.bytes()}
		d.visit(dot.Args[i], nil, 0)
		wide := slices.ContainsFunc(d.Steps, isWide) || slices.ContainsFunc(d.Leaves, func(l Leaf) bool { return isWide(l.Node) })
		if d.overruns() || wide {
			d = plain
		}
		all = append(all, d)
	}
	return all
}

func isWide(n *graph.Node) bool { return n.Shape.DType.Size() > 4 }

// stored returns the decoding that has no steps.
func stored(y *graph.Node) (d Decoding) {
	d.visit(y, nil, layouts.MaxElements*maxShare+1)
	return d
}

func (d *Decoding) overruns() bool { return len(d.Steps) > d.limit || d.room < 0 }

func (d Decoding) bytes() (total int) {
	for _, l := range d.Leaves {
		total += l.bytes
	}
	return total
}

func (d *Decoding) visit(n *graph.Node, views []*graph.Node, weights int) {
	switch {
	case d.overruns():
	case n.Kind == graph.KindView:
		d.visit(n.Args[0], append(slices.Clip(views), n), weights)
	case n.Kind == graph.KindElementwise && n.Op != graph.OpCopy && n.Shape.Size()*maxShare >= weights:
		d.Steps = append(d.Steps, n)
		for _, arg := range n.Args {
			d.visit(arg, views, weights)
		}
	case SmallTable(n) && n.Shape.Size()*maxShare >= weights:
		d.Steps = append(d.Steps, n)
		d.visit(n.Args[1], views, weights)
	default:
		size := n.Shape.Size()
		for _, v := range views {
			size = min(size, distinct(v))
		}
		d.Leaves = append(d.Leaves, Leaf{n, views, size * n.Shape.DType.Size()})
		d.room -= size * n.Shape.DType.Size()
	}
}

// SmallTable reports whether n gathers single elements from so few that they fit
// in registers. It is then as good as an elementwise op on its numbers.
func SmallTable(n *graph.Node) bool {
	const maxEntries = 32
	return n.Kind == graph.KindGather && n.Windows <= maxEntries && n.Shape.DType.Size() == 4 &&
		n.Args[1].Shape.DType == layouts.Int32 && n.Args[1].Shape.Size() == n.Shape.Size()
}

// main returns the leaf that takes the most memory.
func (d Decoding) main() Leaf {
	return slices.MaxFunc(d.Leaves, func(a, b Leaf) int { return a.bytes - b.bytes })
}

// changes reports whether the leaf may differ from run to run, and so cannot be packed.
func (l Leaf) changes() bool { return l.Node.Kind != graph.KindConstant && !l.Node.Frozen }

// at returns the leaf's element that goes into an element of the operand.
func (l Leaf) at(element int) int {
	for _, v := range l.views {
		rest := element
		element = v.View.Offset
		for a, d := range slices.Backward(v.Shape.Dims) {
			element, rest = element+rest%d*v.View.Strides[a], rest/d
		}
	}
	return element
}

// liesAlong reports whether the leaf's elements are next to each other along an
// axis of the operand. Several weights may share one.
func (l Leaf) liesAlong(dims []int, axis int) bool {
	if slices.Contains(dims, 0) {
		return true
	}
	steps := min(dims[axis]-1, maxShare)
	apart := l.at(steps*layouts.RowMajor(dims).Strides[axis]) - l.at(0)
	return apart > 0 && apart <= steps
}

// sharers returns how many consecutive points along an axis of the operand come from one element.
func (l Leaf) sharers(dims []int, axis int) int {
	count := 1
	for count < min(dims[axis], 32) && l.at(count*layouts.RowMajor(dims).Strides[axis]) == l.at(0) {
		count++
	}
	return count
}

// onlyDecoded reports, for each node, whether it is a step of decodings and serves nothing else.
func onlyDecoded(f graph.Function) []bool {
	steps, others := make([]bool, len(f.Graph.Nodes())), make([]bool, len(f.Graph.Nodes()))
	for _, n := range f.Outputs {
		others[n.ID()] = true
	}
	for _, n := range slices.Backward(f.Live()) {
		if n.Kind == graph.KindDot {
			for _, d := range Decodings(n) {
				for _, step := range d.Steps {
					steps[step.ID()] = true
				}
			}
		}
		steps[n.ID()] = steps[n.ID()] && !others[n.ID()]
		passesOn := steps[n.ID()] || n.Kind == graph.KindView && !others[n.ID()]
		for i, arg := range n.Args {
			others[arg.ID()] = others[arg.ID()] || !passesOn && (n.Kind != graph.KindDot || i%2 == 0) || n.Kind == graph.KindGather && i == 0
		}
	}
	return steps
}
