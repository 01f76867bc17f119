package portable

import (
	"math"
	"unsafe"

	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/layouts"
)

type (
	integer interface {
		int8 | uint8 | int16 | uint16 | int32 | int64 | uint32 | uint64
	}
	float  interface{ float32 | float64 }
	number interface{ integer | float }
)

// step returns the code of an operation, or nil if the IR does not define it.
func (o *operation) step() step {
	if o.Op == call {
		return unary(o, functions[o.Imm])
	}
	if o.Op == ir.DotWords {
		return ternary(o, dots[o.Words()])
	}
	if o.Op == ir.Ones || o.Op == ir.LowestBit || o.Op == ir.Expand {
		return bitsStep(o)
	}
	if s := indexStep(o); s != nil {
		return s
	}
	switch o.element {
	case ir.Mask:
		return integerStep[uint8](o)
	case ir.I32:
		return integerStep[int32](o)
	case ir.I64, ir.Index:
		return integerStep[int64](o)
	case ir.U32:
		return integerStep[uint32](o)
	case ir.U64:
		return integerStep[uint64](o)
	case ir.F32:
		return floatStep[float32, uint32](o, mulAdd32)
	case ir.F64:
		return floatStep[float64, uint64](o, mulAdd64)
	}
	return nil
}

// indexStep has the commonest operations on indices, which need no loop.
func indexStep(o *operation) step {
	if o.Type != ir.Index {
		return nil
	}
	out, a, b := o.result, o.a, o.b
	switch o.Op {
	case ir.Add:
		return func(s unsafe.Pointer, _ []unsafe.Pointer) { *out.index(s) = *a.index(s) + *b.index(s) }
	case ir.Sub:
		return func(s unsafe.Pointer, _ []unsafe.Pointer) { *out.index(s) = *a.index(s) - *b.index(s) }
	case ir.Mul:
		return func(s unsafe.Pointer, _ []unsafe.Pointer) { *out.index(s) = *a.index(s) * *b.index(s) }
	case ir.PickGreater:
		return func(s unsafe.Pointer, _ []unsafe.Pointer) { *out.index(s) = max(*a.index(s), *b.index(s)) }
	case ir.PickLess:
		return func(s unsafe.Pointer, _ []unsafe.Pointer) { *out.index(s) = min(*a.index(s), *b.index(s)) }
	}
	return nil
}

func integerStep[T integer](o *operation) step {
	switch o.Op {
	case ir.Ramp:
		return generate(o, func(lane int) T { return T(int64(lane) * o.Imm) })
	case ir.LaneMask:
		return generate(o, func(lane int) bool { return o.Imm>>lane&1 != 0 })
	case ir.LoadIndex:
		return func(scratch unsafe.Pointer, buffers []unsafe.Pointer) {
			*o.result.index(scratch) = int64(*(*T)(o.address(scratch, buffers, 0, 1)))
		}
	case ir.Any:
		return unary(o, anyLane)
	case ir.LaneBits:
		return unary(o, laneBits)
	case ir.ZipLow:
		return binary(o, zip(int(o.Imm), 0))
	case ir.ZipHigh:
		return binary(o, zip(int(o.Imm), 2))
	case ir.MulPairs:
		return binary(o, multiplyPairs)
	case ir.ToHalf:
		return unary(o, toHalf)
	case ir.Splat:
		return func(scratch unsafe.Pointer, _ []unsafe.Pointer) {
			fill(lanes[T](scratch, o.result), T(*o.a.index(scratch)))
		}
	case ir.ShiftLeft:
		if 0 < o.shift && o.shift < 32 {
			return unary(o, func(out, a []T) { shiftLeftBy(out, a, o.shift) })
		}
		return binary(o, shiftLeft[T])
	case ir.ShiftRight:
		if 0 < o.shift && o.shift < 32 {
			return unary(o, func(out, a []T) { shiftRightBy(out, a, o.shift) })
		}
		return binary(o, shiftRight[T])
	}
	return numberStep[T, T](o)
}

func floatStep[T float, Bits integer](o *operation, mulAdd func(out, a, b, c []T)) step {
	switch o.Op {
	case ir.MulAdd:
		if o.Loose() {
			return ternary(o, addProduct[T])
		}
		return ternary(o, mulAdd)
	case ir.Div:
		return binary(o, divide[T])
	case ir.FromHalf:
		return unary(o, fromHalf)
	case ir.Sqrt:
		return throughFloat64[T](o, math.Sqrt)
	case ir.Floor:
		return throughFloat64[T](o, math.Floor)
	case ir.Ceil:
		return throughFloat64[T](o, math.Ceil)
	case ir.Round:
		return throughFloat64[T](o, math.RoundToEven)
	}
	return numberStep[T, Bits](o)
}

// numberStep has the operations that all types share. Bits is an integer of T's size.
func numberStep[T number, Bits integer](o *operation) step {
	if o.routes != nil {
		return rearrange[Bits](o.routes)
	}
	switch o.Op {
	case ir.Const:
		return generate(o, func(int) Bits { return Bits(o.Imm) })
	case ir.Add:
		return binary(o, add[T])
	case ir.Sub:
		return binary(o, subtract[T])
	case ir.Mul:
		return binary(o, multiply[T])
	case ir.PickGreater:
		return binary(o, pickGreater[T, Bits])
	case ir.PickLess:
		return binary(o, pickLess[T, Bits])
	case ir.And:
		return bitwise(o, and[Bits], and[uint64])
	case ir.Or:
		return bitwise(o, or[Bits], or[uint64])
	case ir.Xor:
		return bitwise(o, xor[Bits], xor[uint64])
	case ir.Equal:
		return binary(o, equal[T])
	case ir.NotEqual:
		return binary(o, notEqual[T])
	case ir.Less:
		return binary(o, less[T])
	case ir.LessEqual:
		return binary(o, lessEqual[T])
	case ir.Select:
		return ternary(o, choose[Bits])
	case ir.Convert:
		return convertStep[T](o)
	case ir.Lookup:
		return ternary(o, lookup)
	case ir.LoadWords:
		return loadWords(o)
	case ir.Load, ir.LoadSplat, ir.Store:
		switch o.memory.DType {
		case layouts.Int8:
			return memoryStep[uint32, int8](o)
		case layouts.Int16:
			return memoryStep[uint32, int16](o)
		case layouts.Uint8, layouts.Bool, layouts.Float8E4M3, layouts.Float8E5M2:
			return memoryStep[uint32, uint8](o)
		case layouts.Uint16, layouts.Float16, layouts.BFloat16:
			return memoryStep[uint32, uint16](o)
		}
		return memoryStep[Bits, Bits](o)
	}
	return nil
}

func convertStep[From number](o *operation) step {
	switch o.Type {
	case ir.I32:
		return unary(o, convert[int32, From])
	case ir.I64:
		return unary(o, convert[int64, From])
	case ir.U32:
		return unary(o, convert[uint32, From])
	case ir.U64:
		return unary(o, convert[uint64, From])
	case ir.F32:
		return unary(o, convert[float32, From])
	case ir.F64:
		return unary(o, convert[float64, From])
	}
	return nil
}

func generate[T any](o *operation, lane func(int) T) step {
	return func(scratch unsafe.Pointer, _ []unsafe.Pointer) {
		out := lanes[T](scratch, o.result)
		for i := range out {
			out[i] = lane(i)
		}
	}
}

// throughFloat64 is exact for the roundings, and for Sqrt too: a float64 has over
// twice a float32's digits, so rounding twice does no harm.
func throughFloat64[T float](o *operation, f func(float64) float64) step {
	return unary(o, func(out, a []T) {
		for i := range out {
			out[i] = T(f(float64(a[i])))
		}
	})
}

// Makers of closures are kept out of line, as Go inlines nothing into the closures of a function that it has inlined.

//go:noinline
func unary[R, A any](o *operation, f func([]R, []A)) step {
	return func(scratch unsafe.Pointer, _ []unsafe.Pointer) {
		f(lanes[R](scratch, o.result), lanes[A](scratch, o.a))
	}
}

//go:noinline
func binary[R, T any](o *operation, f func(out []R, a, b []T)) step {
	return func(scratch unsafe.Pointer, _ []unsafe.Pointer) {
		f(lanes[R](scratch, o.result), lanes[T](scratch, o.a), lanes[T](scratch, o.b))
	}
}

//go:noinline
func ternary[A, T any](o *operation, f func(out []T, a []A, b, c []T)) step {
	return func(scratch unsafe.Pointer, _ []unsafe.Pointer) {
		f(lanes[T](scratch, o.result), lanes[A](scratch, o.a), lanes[T](scratch, o.b), lanes[T](scratch, o.c))
	}
}

// bitwise works on 64 bits at a time, if the lanes fill whole words.
func bitwise[T any](o *operation, f func(out, a, b []T), inWords func(out, a, b []uint64)) step {
	if (o.result.offset|o.result.bytes)%8 != 0 {
		return binary(o, f)
	}
	o.result, o.a, o.b = o.result.as(8), o.a.as(8), o.b.as(8)
	return binary(o, inWords)
}

func rearrange[T any](routes []route) step {
	return func(scratch unsafe.Pointer, _ []unsafe.Pointer) {
		for _, r := range routes {
			*(*T)(unsafe.Add(scratch, r.to)) = *(*T)(unsafe.Add(scratch, r.from))
		}
	}
}
