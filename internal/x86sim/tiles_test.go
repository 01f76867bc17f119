package x86sim

import (
	"math"
	"testing"

	"github.com/kiln/kiln/internal/microkernels/x86/asm"
)

func tmm(n int32) asm.Operand { return asm.Register(asm.TMM, n) }

// configuration gives the first tiles these rows and bytes.
func configuration(shapes ...[2]byte) []byte {
	data := [64]byte{1}
	for i, shape := range shapes {
		data[48+i], data[16+2*i] = shape[0], shape[1]
	}
	return data[:]
}

// No CPU of ours can check these, so the values are worked out from Intel's pseudocode.
func TestTileDotsFollowTheirDefinitions(t *testing.T) {
	const one, half, tiny, subnormal, large = 0x3f80, 0x3f00, 0x3380, 0x0040, 0x7e80 // bf16: tiny is 2⁻²⁴, large 2¹²⁶
	const least = 0x0080                                                             // normal one
	pair := func(even, odd uint32) uint32 { return even | odd<<16 }
	bits := math.Float32bits
	for why, c := range map[string]struct {
		name        string
		left, right []uint32
		sum, want   uint32
	}{
		"signed by signed":     {"tdpbssd", []uint32{0x02ff}, []uint32{0x03fe}, 1, 1 + -1*-2 + 6},
		"signed by unsigned":   {"tdpbsud", []uint32{0x02ff}, []uint32{0x03fe}, 1000, 1000 + -1*254 + 6},
		"unsigned by signed":   {"tdpbusd", []uint32{0x02ff}, []uint32{0x03fe}, 1000, 1000 + 255*-2 + 6},
		"unsigned by unsigned": {"tdpbuud", []uint32{0x02ff}, []uint32{0x03fe}, 1, 1 + 255*254 + 6},
		"integers wrap":        {"tdpbssd", []uint32{1 << 24}, []uint32{1 << 24}, math.MaxInt32, 1 << 31},
		"products are added up before they meet the sum": {"tdpbf16ps", []uint32{pair(tiny, tiny)}, []uint32{pair(one, one)}, bits(1), bits(1 + 0x1p-23)},
		"even products round one by one, to even":        {"tdpbf16ps", []uint32{one, tiny, tiny}, []uint32{one, one, one}, 0, bits(1)},
		"odd products are summed apart":                  {"tdpbf16ps", []uint32{pair(one, tiny), pair(0, tiny)}, []uint32{pair(one, one), pair(one, one)}, 0, bits(1 + 0x1p-23)},
		"a subnormal bf16 is zero":                       {"tdpbf16ps", []uint32{subnormal}, []uint32{large}, 0, 0},
		"a subnormal product is flushed":                 {"tdpbf16ps", []uint32{least}, []uint32{half}, bits(0x1p-126), bits(0x1p-126)},
		"a subnormal sum is zero":                        {"tdpbf16ps", []uint32{least}, []uint32{one}, bits(0x1p-127), bits(0x1p-126)},
		"a subnormal f16 counts":                         {"tdpfp16ps", []uint32{pair(1, 0x3c00)}, []uint32{pair(0x4000, 1)}, 0, bits(3 * 0x1p-24)},
	} {
		var m machine
		depth := byte(len(c.left))
		m.configure(configuration([2]byte{1, 4}, [2]byte{1, 4 * depth}, [2]byte{depth, 4}))
		lanes[uint32](&m.tmm[0].data[0])[0] = c.sum
		for k := range c.left {
			lanes[uint32](&m.tmm[1].data[0])[k], lanes[uint32](&m.tmm[2].data[k])[0] = c.left[k], c.right[k]
		}
		decodeTile(asm.New(c.name, tmm(0), tmm(1), tmm(2)))(&m)
		if got := lanes[uint32](&m.tmm[0].data[0])[0]; got != c.want {
			t.Errorf("%s: %s gives %#x, want %#x", why, c.name, got, c.want)
		}
	}
}

func TestWhatWouldFaultOnTilesPanics(t *testing.T) {
	square, dot := [2]byte{16, 64}, asm.New("tdpbf16ps", tmm(0), tmm(1), tmm(2))
	reserved := configuration(square)
	reserved[7] = 1
	for why, c := range map[string]struct {
		configuration []byte
		in            asm.Inst
	}{
		"too many rows":       {configuration([2]byte{17, 64}), asm.New("tilerelease")},
		"rows of no bytes":    {configuration([2]byte{16, 0}), asm.New("tilerelease")},
		"a reserved byte":     {reserved, asm.New("tilerelease")},
		"an unshaped tile":    {configuration(square), asm.New("tilezero", tmm(1))},
		"unlike rows":         {configuration(square, [2]byte{15, 64}, square), dot},
		"unlike depths":       {configuration(square, square, [2]byte{15, 64}), dot},
		"unlike columns":      {configuration(square, square, [2]byte{16, 60}), dot},
		"a tile that repeats": {configuration(square, square), asm.New("tdpbssd", tmm(0), tmm(1), tmm(1))},
	} {
		t.Run(why, func(t *testing.T) {
			defer func() {
				if recover() == nil {
					t.Error("it runs")
				}
			}()
			var m machine
			m.configure(c.configuration)
			decodeTile(c.in)(&m)
		})
	}
}
