package plan

import (
	"slices"

	"github.com/kiln/kiln/layouts"
)

// Groups cuts a matrix product's depth into groups. The result is the total over
// them of (Start + sum) × Scale + Offset, each of which is a term that does not vary
// along the columns times one that does not along the rows.
type Groups struct {
	Size                 int // in points of the depth, whose last axes make a group
	Start, Scale, Offset [2]*Term

	// The schedule sets the rest. The axes from Period on make a few groups, for
	// which the terms that Entries name are worked out together.
	Period    int
	InRows    bool // words are zipped from the weights' rows, so a whole block takes each period in turn
	Streams   []Stream
	ShortSums bool // a group is summed by ir.DotHalves
	Carried   int  // a tile with up to so many sums keeps their totals in registers through a period
	Pace      int  // the axis at each step of which they are prefetched
}

// Stream is memory that a product prefetches in order: Early elements while it prepares
// a period. The rows of a block share the rest, and a tile takes as many at each step as the map moves by.
type Stream struct {
	Access
	Early, EachRow int
}

// Factors returns the three pairs.
func (g *Groups) Factors() []*[2]*Term { return []*[2]*Term{&g.Start, &g.Scale, &g.Offset} }

// GroupAxis returns the first of the axes within a group.
func (l *Loop) GroupAxis() int {
	axis := len(l.Space) - 1
	for layouts.Product(l.Space[axis:]) < l.Dot.Groups.Size {
		axis--
	}
	return axis
}

// RightTerms returns the places of a product's right operand and its right factors.
func (d *Dot) RightTerms() []**Term {
	terms := []**Term{&d.Right}
	if d.Groups != nil {
		for _, pair := range d.Groups.Factors() {
			terms = append(terms, &pair[1])
		}
	}
	return terms
}

// operands returns all terms that a product reads, the right operand last.
func (d *Dot) operands() []*Term {
	if g := d.Groups; g != nil {
		return slices.Concat(g.Start[:], g.Scale[:], g.Offset[:], []*Term{d.Left, d.Right})
	}
	return []*Term{d.Left, d.Right}
}

// Replace puts another term in one of the loop's places.
func (l *Loop) Replace(place **Term, t *Term) { *place, l.terms = t, nil }

// Is reports whether t is a constant with a value.
func (t *Term) Is(x float64) bool { return t.Kind == Scalar && t.Bits == t.DType.Bits(x) }

// Entries returns the length of a Choice or a Record.
func (t *Term) Entries() int {
	if t.Kind == Record {
		return t.From.Windows * t.From.Value.DType.Size() / t.DType.Size()
	}
	return len(t.Args)
}

// printed returns whatever there is of an access, after a space.
func (a Access) printed() string {
	switch {
	case a.Value != nil:
		return " " + a.String()
	case a.Strides != nil:
		return " " + a.Strided.String()
	}
	return ""
}
