package graph

import "slices"

// checkAxes returns a failed node unless x is sound and has these distinct axes.
func checkAxes(op string, x *Node, axes ...int) *Node {
	if bad := Failed(x); bad != nil {
		return bad
	}
	if !distinctAxes(axes, x.Shape.Rank()) {
		return Errorf(op, []*Node{x}, "axes %v are repeated or out of range", axes)
	}
	return nil
}

func distinctAxes(axes []int, rank int) bool {
	for i, a := range axes {
		if a < 0 || a >= rank || slices.Contains(axes[:i], a) {
			return false
		}
	}
	return true
}
