package graph

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kiln/kiln/layouts"
)

// Factors are what a dot in groups does with each group's sum. Each is the product
// of a tensor of [batch,m,groups] and one of [batch,groups,n].
type Factors struct{ Start, Scale, Offset [2]*Node }

// DotGroups multiplies [batch,m,k] by [batch,k,n] in groups of so many depths, and
// returns the Float32 total over the groups of (Start + sum) × Scale + Offset. Start
// has the type of the sums, and the others are Float32. The compiler makes these from
// Dots of quantised operands; words are as for DotWords, or absent. A target
// that has no such instruction for bytes may sum each half of a group in an Int16.
func DotGroups(words layouts.Words, x, y *Node, group int, f Factors) *Node {
	args := slices.Concat([]*Node{x, y}, f.Start[:], f.Scale[:], f.Offset[:])
	if bad := Failed(args...); bad != nil {
		return bad
	}
	if x.Shape.Rank() != 3 || y.Shape.Rank() != 3 {
		return Errorf("dot", args, "the operands do not have three axes")
	}
	shape := layouts.NewShape(layouts.Float32, x.Shape.Dims[0], x.Shape.Dims[1], y.Shape.Dims[2])
	return x.graph.add("dot", Node{Kind: KindDot, Words: words, Shape: shape, Args: args, Axes: []int{group}})
}

// Group returns the depths in a group of a DotGroups, and 0 for any other node. Its operands
// are a left and a right one in turn: those of the product, and then those of its Factors.
func (n *Node) Group() int {
	if n.Kind != KindDot || len(n.Axes) == 0 {
		return 0
	}
	return n.Axes[0]
}

func (n *Node) checkGroups() error {
	sums := *n
	if n.Words.Valid() {
		sums.Shape.DType = n.Words.Sum()
	}
	if err := sums.checkDot(); err != nil {
		return err
	}
	d, depth, group := n.Shape.Dims, n.Args[0].Shape.Dims[2], n.Group()
	switch {
	case n.Shape.DType != layouts.Float32 || !n.Words.Valid() && n.Args[1].Shape.DType != layouts.Float32:
		return errors.New("groups are of f32, or of words")
	case group < 1 || depth%group != 0 || group%n.Words.Depths() != 0:
		return fmt.Errorf("groups of %d do not fit the depth or its words", group)
	}
	for i, factor := range n.Args[2:] {
		want := layouts.NewShape(layouts.Float32, [][]int{{d[0], d[1], depth / group}, {d[0], depth / group, d[2]}}[i%2]...)
		if i < 2 {
			want.DType = sums.Shape.DType
		}
		if !factor.Shape.Equal(want) {
			return fmt.Errorf("factor %d is not %v", i, want)
		}
	}
	return nil
}
