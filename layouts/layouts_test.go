package layouts

import (
	"math"
	"slices"
	"strings"
	"testing"
)

func TestBits(t *testing.T) {
	inf, nan := math.Inf(1), math.NaN()
	for _, c := range []struct {
		t    DType
		x    float64
		want uint64
	}{
		{Bool, 0, 0}, {Bool, math.Copysign(0, -1), 0}, {Bool, -0.1, 1}, {Bool, nan, 1},
		{Int32, 1.9, 1}, {Int32, -0.9, 0}, {Int32, -1.9, 0xffffffff}, {Int32, nan, 0},
		{Int32, 0x1p31 - 1.5, 0x7ffffffe}, {Int32, 0x1p31, 0x7fffffff}, {Int32, -0x1p31 + 1, 0x80000001}, {Int32, -inf, 0x80000000},
		{Uint32, -0.5, 0}, {Uint32, -7, 0}, {Uint32, 0x1p31, 1 << 31}, {Uint32, 0x1p32, math.MaxUint32}, {Uint32, nan, 0},
		{Int64, -2, math.MaxUint64 - 1}, {Int64, 0x1p63 - 1024, 1<<63 - 1024}, {Int64, 0x1p63, math.MaxInt64}, {Int64, -0x1p64, 1 << 63},
		{Uint64, 0x1p63, 1 << 63}, {Uint64, 0x1p64 - 2048, 1<<64 - 2048}, {Uint64, inf, math.MaxUint64}, {Uint64, -inf, 0},
		{Float32, 1 + 0x1p-24, 0x3f800000}, {Float32, 1e39, 0x7f800000}, {Float32, -1e-50, 1 << 31}, {Float32, 0x1p-149, 1},
		{Float64, -2, 0xc000000000000000},
	} {
		if got := c.t.Bits(c.x); got != c.want {
			t.Errorf("%v.Bits(%v) = %#x, want %#x", c.t, c.x, got, c.want)
		}
	}
}

func checkElement[T Element](t *testing.T, want DType, class Class, flat ...T) {
	t.Helper()
	data := Bytes(flat)
	back := Elements[T](data)
	if got := DTypeOf[T](); got != want || !got.Is(class) || got.Is(Any&^class) {
		t.Errorf("%T is %v, want %v in class %b alone", flat, got, want, class)
	}
	if len(data) != len(flat)*want.Size() || !slices.Equal(back, flat) || &back[0] != &flat[0] || len(Elements[T](nil)) != 0 {
		t.Errorf("%v became %d bytes and then %v", flat, len(data), back)
	}
}

func TestElements(t *testing.T) {
	checkElement(t, Bool, Logical, true, false)
	checkElement[int32](t, Int32, Signed, 1, -2)
	checkElement[int64](t, Int64, Signed, 1, -2)
	checkElement[uint32](t, Uint32, Unsigned, 1, 2)
	checkElement[uint64](t, Uint64, Unsigned, 1, 2)
	checkElement[float32](t, Float32, Float, 1, 0.5)
	checkElement(t, Float64, Float, 1, 0.5)
}

func TestShapeCheck(t *testing.T) {
	for _, c := range []struct {
		shape Shape
		cause string
	}{
		{NewShape(Float32), ""},
		{NewShape(Float32, 0, 5), ""},
		{NewShape(Float64, MaxElements), ""},
		{NewShape(0, 2), "dtype(0)[2] has no valid element type"},
		{NewShape(200), "dtype(200)[] has no valid element type"},
		{NewShape(Int32, 2, -1), "i32[2,-1] has a negative dimension"},
		{NewShape(Bool, make([]int, MaxRank+1)...), "rank 17"},
		{NewShape(Bool, MaxElements, 2), "over the limit"},
		{NewShape(Bool, 4, math.MaxInt/2+1), "over the limit"},
		{NewShape(Bool, 0, MaxElements, MaxElements), "over the limit"},
	} {
		if err := c.shape.Check(); (err == nil) != (c.cause == "") || err != nil && !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%v gave %v, want %q", c.shape, err, c.cause)
		}
	}
}
