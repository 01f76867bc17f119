package portable

import (
	"math"
	"slices"
	"unsafe"

	"github.com/kiln/kiln/layouts"
)

// The loops over lanes. Each runs over out, which overlaps no operand.

func assign[T any](out, a []T) { copy(out, a) }

func fill[T any](out []T, x T) {
	for i := range out {
		out[i] = x
	}
}

func convert[To, From number](out []To, a []From) {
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
	for i := range out {
		out[i] = a[i] + b[i]
	}
}

func subtract[T number](out, a, b []T) {
	for i := range out {
		out[i] = a[i] - b[i]
	}
}

func multiply[T number](out, a, b []T) {
	for i := range out {
		out[i] = a[i] * b[i]
	}
}

func divide[T float](out, a, b []T) {
	for i := range out {
		out[i] = a[i] / b[i]
	}
}

func pickGreater[T number](out, a, b []T) {
	for i := range out {
		out[i] = b[i]
		if a[i] > b[i] {
			out[i] = a[i]
		}
	}
}

func pickLess[T number](out, a, b []T) {
	for i := range out {
		out[i] = b[i]
		if a[i] < b[i] {
			out[i] = a[i]
		}
	}
}

func and[T integer](out, a, b []T) {
	for i := range out {
		out[i] = a[i] & b[i]
	}
}

func or[T integer](out, a, b []T) {
	for i := range out {
		out[i] = a[i] | b[i]
	}
}

func xor[T integer](out, a, b []T) {
	for i := range out {
		out[i] = a[i] ^ b[i]
	}
}

func shiftLeft[T integer](out, a, b []T) {
	for i := range out {
		out[i] = a[i] << uint64(b[i])
	}
}

func shiftRight[T integer](out, a, b []T) {
	for i := range out {
		out[i] = a[i] >> uint64(b[i])
	}
}

func equal[T number](out []bool, a, b []T) {
	for i := range out {
		out[i] = a[i] == b[i]
	}
}

func notEqual[T number](out []bool, a, b []T) {
	for i := range out {
		out[i] = a[i] != b[i]
	}
}

func less[T number](out []bool, a, b []T) {
	for i := range out {
		out[i] = a[i] < b[i]
	}
}

func lessEqual[T number](out []bool, a, b []T) {
	for i := range out {
		out[i] = a[i] <= b[i]
	}
}

func anyLane(out []int64, mask []bool) {
	out[0] = int64(slices.Index(mask, true) + 1)
}

func choose[T any](out []T, mask []bool, a, b []T) {
	for i := range out {
		out[i] = b[i]
		if mask[i] {
			out[i] = a[i]
		}
	}
}

func lookup(out, a, b, index []uint32) {
	for i := range out {
		at := int(index[i] % uint32(2*len(a)))
		out[i] = [2][]uint32{a, b}[at/len(a)][at%len(a)]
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

func mulAdd64(out, a, b, c []float64) {
	for i := range out {
		out[i] = math.FMA(a[i], b[i], c[i])
	}
}

// mulAdd32 works in float64, where the product is exact. Rounding the sum twice
// goes wrong only if the first rounding lands halfway between two float32s, and
// such a sum ends in 28 zero bits.
func mulAdd32(out, a, b, c []float32) {
	a, b, c = a[:len(out)], b[:len(out)], c[:len(out)]
	for i := range out {
		product, addend := float64(a[i])*float64(b[i]), float64(c[i])
		sum := product + addend
		if bits := math.Float64bits(sum); bits&(1<<28-1) == 0 {
			part := sum - product
			// Move one step towards the exact sum, which breaks the false tie.
			switch lost := ((product - (sum - part)) + (addend - part)) * sum; {
			case lost > 0:
				sum = math.Float64frombits(bits + 1)
			case lost < 0:
				sum = math.Float64frombits(bits - 1)
			}
		}
		out[i] = float32(sum)
	}
}
