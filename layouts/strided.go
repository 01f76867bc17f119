package layouts

import (
	"fmt"
	"slices"
)

// Strided is an affine index map. It sends a point of an iteration space to the
// element at Offset + Σ Strides[a]·point[a] of a tensor in row-major order.
// Reshapes, transposes, broadcasts, slices and reversals are all such maps.
type Strided struct {
	Offset  int
	Strides []int
}

// RowMajor returns the map that visits a tensor of these dimensions in order.
func RowMajor(dims []int) Strided {
	strides := make([]int, len(dims))
	size := 1
	for a, d := range slices.Backward(dims) {
		strides[a] = size
		size *= d
	}
	return Strided{Strides: strides}
}

// Same reports whether two maps agree on every point of a space.
func (m Strided) Same(o Strided, space []int) bool {
	for a, extent := range space {
		if extent > 1 && m.Strides[a] != o.Strides[a] {
			return false
		}
	}
	return m.Offset == o.Offset
}

// Span returns the least and greatest element that m reaches from a space that
// is not empty.
func (m Strided) Span(space []int) (least, greatest int) {
	least, greatest = m.Offset, m.Offset
	for a, extent := range space {
		reach := m.Strides[a] * (extent - 1)
		least += min(reach, 0)
		greatest += max(reach, 0)
	}
	return least, greatest
}

// InUnits returns m with runs of so many elements as its elements, if it leads
// from every point of a space to the start of one.
func (m Strided) InUnits(space []int, unit int) (Strided, bool) {
	scaled, whole := Strided{m.Offset / unit, make([]int, len(space))}, m.Offset%unit == 0
	for a, extent := range space {
		scaled.Strides[a], whole = m.Strides[a]/unit, whole && (extent == 1 || m.Strides[a]%unit == 0)
	}
	return scaled, whole
}

func (m Strided) String() string {
	if m.Offset == 0 {
		return fmt.Sprint(m.Strides)
	}
	return fmt.Sprintf("%v+%d", m.Strides, m.Offset)
}

// Cut divides one axis of a space in two. The second part has Inner points.
// The zero Cut stands for none.
type Cut struct{ Axis, Inner int }

// Space returns the extents of a space after the cut.
func (c Cut) Space(space []int) []int {
	return slices.Concat(space[:c.Axis], []int{space[c.Axis] / c.Inner, c.Inner}, space[c.Axis+1:])
}

// Map returns m over the space after the cut.
func (c Cut) Map(m Strided) Strided {
	return Strided{m.Offset, slices.Concat(m.Strides[:c.Axis], []int{m.Strides[c.Axis] * c.Inner}, m.Strides[c.Axis:])}
}

// Through composes two maps: m from space into a tensor of the given
// dimensions, and view from those dimensions onwards. The result is affine only
// if no step in space carries from one of the view's axes into another.
// Otherwise ok is false, and cut, unless it is zero, removes one such carry.
func (m Strided) Through(space, dims []int, view Strided) (composed Strided, cut Cut, ok bool) {
	if Product(space) == 0 {
		return Strided{Strides: make([]int, len(space))}, Cut{}, true
	}
	dims, strides := coalesce(dims, view.Strides)
	composed = Strided{view.Offset, make([]int, len(space))}
	weights := RowMajor(dims).Strides
	ok = true
	for d, dim := range dims {
		start := m.Offset / weights[d] % dim
		composed.Offset += start * strides[d]
		least, greatest := start, start
		for a, extent := range space {
			step := m.Strides[a] / weights[d] % dim
			if extent == 1 || step == 0 {
				continue
			}
			composed.Strides[a] += step * strides[d]
			least += min(step*(extent-1), 0)
			greatest += max(step*(extent-1), 0)
			if inner := dim / max(step, -step); dim%step == 0 && extent > inner && extent%inner == 0 {
				cut = Cut{a, inner}
			}
		}
		ok = ok && least >= 0 && greatest < dim
	}
	return composed, cut, ok
}

// coalesce drops unit axes and merges neighbours that step as one.
func coalesce(dims, strides []int) (mergedDims, mergedStrides []int) {
	for a, d := range dims {
		last := len(mergedDims) - 1
		switch {
		case d == 1:
		case last >= 0 && mergedStrides[last] == strides[a]*d:
			mergedDims[last] *= d
			mergedStrides[last] = strides[a]
		default:
			mergedDims = append(mergedDims, d)
			mergedStrides = append(mergedStrides, strides[a])
		}
	}
	return mergedDims, mergedStrides
}
