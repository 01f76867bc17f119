package nn_test

import (
	"math"
	"testing"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/layouts"
)

func checkPacking[T int8 | uint8](t *testing.T, width int, dims ...int) {
	t.Helper()
	shape := layouts.NewShape(layouts.DTypeOf[T](), dims...)
	values, packed := make([]T, shape.Size()), make([]uint8, (shape.Size()*width+7)/8)
	for i := range values {
		field := uint8(i*i/3+5) % (1 << width)
		values[i] = T(field<<(8-width)) >> (8 - width)
		packed[i*width/8] |= field << (i * width % 8)
	}
	check(t, "pack", func(x *node) *node { return nn.Pack(x, width) }, values, dims, packed)
	check(t, "unpack", func(x *node) *node { return nn.Unpack(x, width, shape) }, packed, []int{len(packed)}, values)
}

func TestPacking(t *testing.T) {
	for _, width := range []int{1, 2, 4} {
		for _, dims := range [][]int{{}, {0}, {3, 7}, {5, 64}} {
			checkPacking[int8](t, width, dims...)
			checkPacking[uint8](t, width, dims...)
		}
	}
	narrow := func(t layouts.DType) composite { return func(x *node) *node { return nn.Narrow(x, t, 4) } }
	check(t, "integers wrap", narrow(layouts.Int8), []int32{7, 8, -9, 273}, []int{4}, []int8{7, -8, 7, 1})
	check(t, "floats saturate", narrow(layouts.Int8), []float64{7.9, 8, -300, nan}, []int{4}, []int8{7, 7, -8, 0})
	check(t, "floats saturate", narrow(layouts.Uint8), []float64{-1, 16, 3}, []int{3}, []uint8{0, 15, 3})
}

// checkBitcast goes both ways between a vector and rows of smaller elements.
func checkBitcast[Large, Small layouts.Element](t *testing.T, large []Large, small []Small) {
	t.Helper()
	to := func(t layouts.DType) composite { return func(x *node) *node { return nn.Bitcast(x, t) } }
	dims := []int{len(large)}
	check(t, "bitcast", to(layouts.DTypeOf[Small]()), large, dims, small)
	if len(small) > len(large) {
		dims = append(dims, len(small)/len(large))
	}
	check(t, "bitcast back", to(layouts.DTypeOf[Large]()), small, dims, large)
}

func TestBitcast(t *testing.T) {
	checkBitcast(t, []uint32{0xdeadbeef, 1}, []uint16{0xbeef, 0xdead, 1, 0})
	checkBitcast(t, []int64{-2}, []int8{-2, -1, -1, -1, -1, -1, -1, -1})
	checkBitcast(t, []float32{-1.5}, []layouts.BF16{0, 0xbfc0})
	checkBitcast(t, []layouts.F16{0x7c01, 0xfe55}, []uint8{0x01, 0x7c, 0x55, 0xfe})
	checkBitcast(t, []complex64{1 + 2i, 3}, []float32{1, 2, 3, 0})
	checkBitcast(t, []complex64{2i}, []uint64{uint64(math.Float32bits(2)) << 32})
	checkBitcast(t, []complex128{1}, []complex64{complex(0, 1.875), 0})
	checkBitcast(t, []uint16{0x0100}, []bool{false, true})
	check(t, "nothing", func(x *node) *node { return graph.Reshape(nn.Bitcast(x, layouts.Uint8), 0) }, []float64{}, []int{0}, []uint8{})
}
