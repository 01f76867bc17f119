package portable

import (
	"math"
	"slices"
	"unsafe"

	"github.com/kiln/kiln/layouts"
)

// The loops over lanes. Each runs over out, which overlaps no operand.

func fill[T any](out []T, x T) {
	for i := range out {
		out[i] = x
	}
}

func convert[To, From number](out []To, a []From) {
	a = a[:len(out)]
	for i := range out {
		out[i] = To(a[i])
	}
}

func fromHalf(out []float32, a []uint32) {
	for i := range out {
		out[i] = float32(layouts.F16(a[i]).Float())
	}
}

func toHalf(out []uint32, a []float32) {
	for i := range out {
		out[i] = uint32(layouts.NewF16(float64(a[i])))
	}
}

func add[T number](out, a, b []T) {
	a, b = a[:len(out)], b[:len(out)]
	for i := range out {
		out[i] = a[i] + b[i]
	}
}

func subtract[T number](out, a, b []T) {
	a, b = a[:len(out)], b[:len(out)]
	for i := range out {
		out[i] = a[i] - b[i]
	}
}

func multiply[T number](out, a, b []T) {
	a, b = a[:len(out)], b[:len(out)]
	for i := range out {
		out[i] = a[i] * b[i]
	}
}

func multiplyPairs(out, a, b []uint32) {
	for i := range out {
		out[i] = uint32(uint64(a[i&^1]) * uint64(b[i&^1]) >> (i & 1 * 32))
	}
}

func divide[T float](out, a, b []T) {
	a, b = a[:len(out)], b[:len(out)]
	for i := range out {
		out[i] = a[i] / b[i]
	}
}

// The picks move integers, for which the compiler needs no branch.

func pickGreater[T number, Bits integer](out, a, b []T) {
	a, b = a[:len(out)], b[:len(out)]
	picked, x, y := bitsOf[Bits](out)[:len(out)], bitsOf[Bits](a)[:len(out)], bitsOf[Bits](b)[:len(out)]
	for i := range out {
		picked[i] = pick(a[i] > b[i], x[i], y[i])
	}
}

func pickLess[T number, Bits integer](out, a, b []T) {
	a, b = a[:len(out)], b[:len(out)]
	picked, x, y := bitsOf[Bits](out)[:len(out)], bitsOf[Bits](a)[:len(out)], bitsOf[Bits](b)[:len(out)]
	for i := range out {
		picked[i] = pick(a[i] < b[i], x[i], y[i])
	}
}

func bitsOf[Bits, T any](x []T) []Bits { return *(*[]Bits)(unsafe.Pointer(&x)) }

func pick[T any](first bool, x, y T) T {
	if first {
		return x
	}
	return y
}

func and[T integer](out, a, b []T) {
	a, b = a[:len(out)], b[:len(out)]
	for i := range out {
		out[i] = a[i] & b[i]
	}
}

func or[T integer](out, a, b []T) {
	a, b = a[:len(out)], b[:len(out)]
	for i := range out {
		out[i] = a[i] | b[i]
	}
}

func xor[T integer](out, a, b []T) {
	a, b = a[:len(out)], b[:len(out)]
	for i := range out {
		out[i] = a[i] ^ b[i]
	}
}

func shiftLeft[T integer](out, a, b []T) {
	a, b = a[:len(out)], b[:len(out)]
	for i := range out {
		out[i] = a[i] << uint64(b[i])
	}
}

func shiftRight[T integer](out, a, b []T) {
	a, b = a[:len(out)], b[:len(out)]
	for i := range out {
		out[i] = a[i] >> uint64(b[i])
	}
}

func shiftLeftBy[T integer](out, a []T, count uint64) {
	for i, x := range a[:len(out)] {
		out[i] = x << (count & 31)
	}
}

func shiftRightBy[T integer](out, a []T, count uint64) {
	for i, x := range a[:len(out)] {
		out[i] = x >> (count & 31)
	}
}

func equal[T number](out []bool, a, b []T) {
	a, b = a[:len(out)], b[:len(out)]
	for i := range out {
		out[i] = a[i] == b[i]
	}
}

func notEqual[T number](out []bool, a, b []T) {
	a, b = a[:len(out)], b[:len(out)]
	for i := range out {
		out[i] = a[i] != b[i]
	}
}

func less[T number](out []bool, a, b []T) {
	a, b = a[:len(out)], b[:len(out)]
	for i := range out {
		out[i] = a[i] < b[i]
	}
}

func lessEqual[T number](out []bool, a, b []T) {
	a, b = a[:len(out)], b[:len(out)]
	for i := range out {
		out[i] = a[i] <= b[i]
	}
}

func anyLane(out []int64, mask []bool) {
	out[0] = int64(slices.Index(mask, true) + 1)
}

func choose[T any](out []T, mask []bool, a, b []T) {
	a, b = a[:len(out)], b[:len(out)]
	for i := range out {
		out[i] = pick(mask[i], a[i], b[i])
	}
}

func lookup(out, a, b, index []uint32) {
	for i := range out {
		at := int(index[i] % uint32(2*len(a)))
		out[i] = [2][]uint32{a, b}[at/len(a)][at%len(a)]
	}
}

// zip interleaves units of one or two bytes, from two lanes at an offset in every four.
func zip(unit, offset int) func(out, a, b []uint32) {
	spread := func(x uint32) uint32 {
		if unit == 1 {
			return x&0xff | x&0xff00<<8
		}
		return x & 0xffff
	}
	return func(out, a, b []uint32) {
		for first := 0; first < len(out); first += 4 {
			x, y := [2]uint32(a[first+offset:]), [2]uint32(b[first+offset:])
			for i := range 4 {
				out[first+i] = spread(x[i/2]>>(i%2*16)) | spread(y[i/2]>>(i%2*16))<<(8*unit)
			}
		}
	}
}

func dotIntegers[Left, Right integer](out, a, b, c []uint32) {
	width := 8 * int(unsafe.Sizeof(Left(0)))
	for i := range out {
		out[i] = c[i]
		for shift := 0; shift < 32; shift += width {
			out[i] += uint32(Left(a[i]>>shift)) * uint32(Right(b[i]>>shift))
		}
	}
}

func dotBFloat16(out, a, b, c []uint32) {
	product := func(x, y uint32) float32 { return math.Float32frombits(x<<16) * math.Float32frombits(y<<16) }
	for i := range out {
		out[i] = math.Float32bits(math.Float32frombits(c[i]) + product(a[i]>>16, b[i]>>16) + product(a[i], b[i]))
	}
}

func addProduct[T float](out, a, b, c []T) {
	a, b, c = a[:len(out)], b[:len(out)], c[:len(out)]
	for i := range out {
		out[i] = c[i] + a[i]*b[i]
	}
}

func mulAdd64(out, a, b, c []float64) {
	for i := range out {
		out[i] = math.FMA(a[i], b[i], c[i])
	}
}

// mulAdd32 works in float64, where the product is exact. Rounding the sum twice
// goes wrong only if the first rounding lands halfway between two float32s. Such a
// sum ends in a one and 28 zeros, unless it is subnormal as a float32.
func mulAdd32(out, a, b, c []float32) {
	const leastNormal = (1023 - 126) << 52
	a, b, c = a[:len(out)], b[:len(out)], c[:len(out)]
	for i := 0; i < len(out); i++ {
		for ; i < len(out); i++ { // a loop of its own keeps the rare case out of line
			sum := float64(a[i])*float64(b[i]) + float64(c[i])
			if bits := math.Float64bits(sum); uint32(bits)<<3 == 1<<31 || bits<<1-1 < leastNormal<<1 {
				break
			}
			out[i] = float32(sum)
		}
		if i < len(out) {
			out[i] = float32(sumToOdd(float64(a[i])*float64(b[i]), float64(c[i])))
		}
	}
}

// sumToOdd returns x+y, or if that is inexact the neighbour that is odd, which is no tie.
func sumToOdd(x, y float64) float64 {
	sum := x + y
	part, bits := sum-x, math.Float64bits(sum)
	switch lost := ((x - (sum - part)) + (y - part)) * sum; {
	case lost > 0:
		bits |= 1
	case lost < 0:
		bits = (bits - 1) | 1
	}
	return math.Float64frombits(bits)
}
