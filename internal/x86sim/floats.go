package x86sim

import (
	"math"
	"unsafe"
)

type float interface{ float32 | float64 }

// nan returns the NaN that an operation gives: its first NaN operand, made quiet,
// or else the default one. Hosts differ in this, and Go may swap operands.
func nan[T float](operands ...T) T {
	bits := uint64(0xfff8 << 48)
	for _, x := range operands {
		if x != x {
			bits = math.Float64bits(float64(x)) | 1<<51
			break
		}
	}
	return T(math.Float64frombits(bits))
}

func floating[T float](f func(x, y T) T) vectorOp {
	return binaryOp(func(x, y T) T {
		if result := f(x, y); result == result {
			return result
		}
		return nan(x, y)
	})
}

func divide[T float](x, y T) T { return x / y }

func squareRoot[T float](x T) T {
	if x >= 0 {
		return T(math.Sqrt(float64(x)))
	}
	return nan(x)
}

// fused multiplies two of the instruction's operands, counted from 1, and adds a third.
func fused[T float](first, second, addend int) vectorOp {
	return vectorOp{in: sizeOf[T](), out: sizeOf[T](), compute: func(result *vector, o *operands) {
		all := [...]*vector{1: o.old, o.sources[0], o.sources[1]}
		r, xs, ys, zs := lanes[T](result), lanes[T](all[first]), lanes[T](all[second]), lanes[T](all[addend])
		for i := range o.count {
			x, y, z := float64(xs[i]), float64(ys[i]), float64(zs[i])
			sum := math.FMA(x, y, z)
			if sum != sum {
				sum = nan(x, y, z)
			} else if unsafe.Sizeof(r[i]) == 4 {
				sum = breakTie(sum, x*y, z)
			}
			r[i] = T(sum)
		}
	}}
}

// breakTie takes the rounded sum of x and y. If it may lie just between two
// float32s, it is moved towards the exact sum, so that narrowing rounds as if once.
func breakTie(sum, x, y float64) float64 {
	if math.Float64bits(sum)&(1<<28-1) != 0 {
		return sum
	}
	fromY := sum - x
	switch lost := (x - (sum - fromY)) + (y - fromY); {
	case lost > 0:
		return math.Nextafter(sum, math.Inf(1))
	case lost < 0:
		return math.Nextafter(sum, math.Inf(-1))
	}
	return sum
}

// dotBFloat16 is two fused multiply-adds, the odd elements' first, in which every
// subnormal is zero.
func dotBFloat16(o *operands, lane int) float32 {
	sum := lanes[float32](o.old)[lane]
	for _, i := range [...]int{2*lane + 1, 2 * lane} {
		sum = flushedMulAdd(fromBFloat16(at[uint16](o, 0, i)), fromBFloat16(at[uint16](o, 1, i)), sum)
	}
	return sum
}

func fromBFloat16(x uint16) float32 { return math.Float32frombits(uint32(x) << 16) }

// flushedMulAdd rounds once, to nearest even, and takes subnormal operands and results as zero.
func flushedMulAdd(a, b, c float32) float32 {
	flushed := func(x float32) float32 {
		if x > -0x1p-126 && x < 0x1p-126 {
			x *= 0
		}
		return x
	}
	x, y, z := float64(flushed(a)), float64(flushed(b)), float64(flushed(c))
	if sum := x*y + z; sum == sum {
		return flushed(float32(breakTie(sum, x*y, z)))
	}
	return float32(nan(x, y, z))
}

// roundingMode reads an immediate. Bit 2 chooses MXCSR's mode, which Go leaves at nearest.
func roundingMode(imm int) func(float64) float64 {
	if imm&4 != 0 {
		return math.RoundToEven
	}
	return [...]func(float64) float64{math.RoundToEven, math.Floor, math.Ceil, math.Trunc}[imm&3]
}

// rounding rounds to a whole number, or if scaled to as many binary places as the
// immediate's high half says.
func rounding[T float](scaled bool) vectorOp {
	return byLane(func(o *operands, i int) T {
		x, round, scale := at[T](o, 0, i), roundingMode(o.imm), 1.0
		if scaled {
			scale = float64(int(1) << (o.imm >> 4))
		}
		switch {
		case x != x:
			return nan(x)
		case math.Abs(float64(x)) >= 1<<52:
			return x
		}
		return T(round(float64(x)*scale) / scale)
	})
}

// truncate gives the "integer indefinite" for NaN and what does not fit: the
// least signed value, or the greatest unsigned one.
func truncate[From float, To integer](x From) To {
	bits := 8 * sizeOf[To]()
	least, end, indefinite := 0.0, math.Ldexp(1, bits), ^To(0)
	if indefinite < 0 {
		least, end, indefinite = -end/2, end/2, To(1)<<(bits-1)
	}
	if whole := math.Trunc(float64(x)); whole >= least && whole < end {
		return To(whole)
	}
	return indefinite
}

const halfInfinity = 0x7c00

func fromHalf(half uint16) float32 {
	sign, exponent, fraction := uint32(half>>15)<<31, int(half>>10&31), uint32(half&1023)
	size := math.Float32bits(float32(math.Ldexp(float64(fraction+1024*uint32(min(exponent, 1))), max(exponent, 1)-25)))
	if exponent == 31 {
		size = 0xff<<23 | min(fraction, 1)<<22 | fraction<<13 // a NaN is made quiet
	}
	return math.Float32frombits(sign | size)
}

func toHalf() vectorOp {
	op := byLane(func(o *operands, i int) uint16 {
		bits, x := at[uint32](o, 0, i), float64(at[float32](o, 0, i))
		sign := uint16(bits>>31) << 15
		switch {
		case x != x:
			return sign | halfInfinity | 1<<9 | uint16(bits>>13&1023)
		case math.IsInf(x, 0):
			return sign | halfInfinity
		}
		// All that overflows rounds as a number just short of 2¹⁶ does.
		x = min(max(x, -65535), 65535)
		exponent := max(math.Ilogb(x), -14)
		return sign | (uint16(exponent+14)<<10 + uint16(math.Abs(roundingMode(o.imm)(math.Ldexp(x, 10-exponent)))))
	})
	op.in = 4
	return op
}
