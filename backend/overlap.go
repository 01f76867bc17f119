package backend

import (
	"cmp"
	"slices"
	"unsafe"
)

// extent is the memory of one of a run's buffers.
type extent struct {
	start, end uintptr
	index      int
}

// overlaps finds the buffers of a run that share memory.
type overlaps struct {
	extents []extent
	shared  []bool
}

// find reports, for each buffer of the lists in turn, whether it overlaps another.
func (o *overlaps) find(lists ...[][]byte) []bool {
	o.extents, o.shared = o.extents[:0], o.shared[:0]
	for _, list := range lists {
		for _, data := range list {
			if start := uintptr(unsafe.Pointer(unsafe.SliceData(data))); len(data) > 0 {
				o.extents = append(o.extents, extent{start, start + uintptr(len(data)), len(o.shared)})
			}
			o.shared = append(o.shared, false)
		}
	}
	slices.SortFunc(o.extents, func(x, y extent) int { return cmp.Compare(x.start, y.start) })
	var furthest extent
	for _, x := range o.extents {
		if x.start < furthest.end {
			o.shared[x.index], o.shared[furthest.index] = true, true
		}
		if x.end > furthest.end {
			furthest = x
		}
	}
	return o.shared
}
