package layouts

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// Limits on a shape.
const (
	MaxRank     = 16
	MaxElements = min(1<<36, math.MaxInt/16)
)

// Shape is a tensor's element type and dimensions. Elements lie in row-major
// order. Shapes share their Dims, so never change them in place.
type Shape struct {
	DType DType
	Dims  []int
}

// NewShape returns a shape with its own copy of dims.
func NewShape(t DType, dims ...int) Shape { return Shape{t, slices.Clone(dims)} }

// Rank returns the number of axes.
func (s Shape) Rank() int { return len(s.Dims) }

// Size returns the number of elements.
func (s Shape) Size() int { return Product(s.Dims) }

// Bytes returns the memory that the elements take.
func (s Shape) Bytes() int { return s.Size() * s.DType.Size() }

// Equal reports whether the types and dimensions are the same.
func (s Shape) Equal(o Shape) bool { return s.DType == o.DType && slices.Equal(s.Dims, o.Dims) }

// Check returns an error if no tensor can have this shape.
func (s Shape) Check() error {
	if !s.DType.Valid() {
		return fmt.Errorf("shape %v has no valid element type", s)
	}
	if s.Rank() > MaxRank {
		return fmt.Errorf("rank %d is over the limit of %d", s.Rank(), MaxRank)
	}
	size := 1
	for _, d := range s.Dims {
		if d < 0 {
			return fmt.Errorf("shape %v has a negative dimension", s)
		}
		if d > MaxElements/size {
			return fmt.Errorf("shape %v is over the limit of %d elements", s, MaxElements)
		}
		size *= max(d, 1)
	}
	return nil
}

func (s Shape) String() string {
	return s.DType.String() + strings.ReplaceAll(fmt.Sprint(s.Dims), " ", ",")
}

// Product returns the product of dims, which is 1 for none.
func Product(dims []int) int {
	size := 1
	for _, d := range dims {
		size *= d
	}
	return size
}
