package reference

import "slices"

// ReduceSegments folds x's slices from each offset up to the next, keeping to those that there are.
func ReduceSegments(op string, x, offsets *Tensor) *Tensor {
	bound := func(i int) int { return int(min(max(int64(offsets.Elements[i].Int), 0), int64(x.Dims[0]))) }
	result := &Tensor{Type: x.Type, Dims: slices.Concat([]int{offsets.Dims[0] - 1}, x.Dims[1:])}
	for i := range result.Dims[0] {
		result.Elements = append(result.Elements, Reduce(op, Slice(x, 0, bound(i), max(bound(i), bound(i+1)), 1), 0).Elements...)
	}
	return result
}
