package vmath_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/vmath"
	"github.com/kiln/kiln/layouts"
)

// patterns returns every element of a narrow type. Those of a wide one crowd
// round the ties of the narrow floats, where rounding twice goes wrong.
func patterns(t layouts.DType) (all []uint64) {
	if t.Size() < 4 {
		for bits := range uint64(1) << (8 * t.Size()) {
			all = append(all, bits)
		}
		return all
	}
	near := func(bits uint64) { all = append(all, bits-1, bits, bits+1, -bits-1, -bits, 1-bits) }
	random := rand.New(rand.NewPCG(7, 8))
	for _, x := range append(edges[float64](), 127.5, -128.5, 464, 61440, 255.5, 32767.5, -32768.5, 65520, 65535.5, 0x1p-25, 0x1p-134, 0x1.ffp127) {
		near(t.Bits(x))
	}
	for bits := range 256 {
		near(t.Bits((layouts.E4M3(bits).Float() + layouts.E4M3(bits+1).Float()) / 2))
		near(t.Bits((layouts.E5M2(bits).Float() + layouts.E5M2(bits+1).Float()) / 2))
	}
	for i := range 600 {
		near(random.Uint64() >> 52 << random.IntN(8*t.Size()-8))
		half := layouts.F16(random.Uint32() >> (16 + i%2*6))
		near(t.Bits((half.Float() + (half + 1).Float()) / 2))
		brain := layouts.BF16(random.Uint32() >> (16 + i%2*9))
		near(t.Bits((brain.Float() + (brain + 1).Float()) / 2))
	}
	return all
}

// valueOf returns an element. An integer has its bits extended, and is rounded to odd.
func valueOf(t layouts.DType, bits uint64) (x float64, extended uint64) {
	switch t {
	case layouts.Float8E4M3:
		return layouts.E4M3(bits).Float(), 0
	case layouts.Float8E5M2:
		return layouts.E5M2(bits).Float(), 0
	case layouts.Float16:
		return layouts.F16(bits).Float(), 0
	case layouts.BFloat16:
		return layouts.BF16(bits).Float(), 0
	case layouts.Float32:
		return float64(math.Float32frombits(uint32(bits))), 0
	case layouts.Float64:
		return math.Float64frombits(bits), 0
	case layouts.Bool:
		return float64(min(bits, 1)), min(bits, 1)
	}
	spare, whole := 64-8*t.Size(), new(big.Float).SetMode(big.ToZero).SetPrec(53)
	if t.Is(layouts.Signed) {
		extended = uint64(int64(bits<<spare) >> spare)
		whole.SetInt64(int64(extended))
	} else {
		extended = bits << spare >> spare
		whole.SetUint64(extended)
	}
	if x, _ = whole.Float64(); whole.Acc() != big.Exact {
		x = math.Float64frombits(math.Float64bits(x) | 1)
	}
	return x, extended
}

func TestCastsOfNarrowTypes(t *testing.T) {
	onTargets(t, func(t *testing.T, on target.Target) {
		t.Parallel()
		for _, from := range layouts.DTypes(layouts.Logical | layouts.Number) {
			testCastsFrom(t, on, from)
		}
	})
}

func testCastsFrom(t *testing.T, on target.Target, from layouts.DType) {
	var data []byte
	inputs := patterns(from)
	values, extended := make([]float64, len(inputs)), make([]uint64, len(inputs))
	for i, bits := range inputs {
		values[i], extended[i] = valueOf(from, bits)
		data = append(data, layouts.Bytes(inputs[i : i+1])[:from.Size()]...)
	}
	for _, to := range layouts.DTypes(layouts.Logical | layouts.Number) {
		if to.Size() >= 4 && from.Size() >= 4 {
			continue
		}
		// A store would hide wrong upper bits, so the lanes themselves are compared.
		lanes := layouts.DType(ir.Memory{DType: to}.LaneType())
		results := applyToBytes(t, on, func(b *ir.Builder, x, _ ir.Value) ir.Value {
			if from == layouts.Bool {
				x = vmath.Convert(b, ir.Mask, x)
			}
			return vmath.Convert(b, ir.Type(lanes), vmath.Cast(b, to, from, x))
		}, lanes, from, data, data)
		got := make([]uint64, 1)
		for i, x := range values {
			copy(layouts.Bytes(got), results[i*lanes.Size():][:lanes.Size()])
			want := to.Bits(x)
			if to.Is(layouts.Integer) && !from.Is(layouts.Float) {
				want = extended[i]
			}
			if spare := 64 - 8*to.Size(); to.Is(layouts.Signed) {
				want = uint64(int64(want<<spare)>>spare) & (1<<(8*lanes.Size()) - 1)
			} else {
				want = want << spare >> spare
			}
			if got[0] == want {
				continue
			}
			if y, _ := valueOf(to, got[0]); !math.IsNaN(x) || !math.IsNaN(y) {
				t.Errorf("%v %#x (%v) becomes %v %#x, want %#x", from, inputs[i], x, to, got[0], want)
				break
			}
		}
	}
}
