package arm64

import (
	"math"

	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/layouts"
)

// extremum finds the float values that FMAX or FMIN gives at once. Like Go's max and
// min, these pass on a NaN and put −0 below +0, which takes the IR up to five operations.
func (s *selector) extremum(v ir.Value) (result reg, ok bool) {
	in := &s.fn.Instrs[v]
	if !in.Type.Is(layouts.Float) {
		return 0, false
	}
	a, b := &s.fn.Instrs[in.Args[0]], &s.fn.Instrs[in.Args[1]]
	bits, known := s.literal(in.Args[0])
	bound := math.Float64frombits(uint64(bits))
	if in.Type == ir.F32 {
		bound = float64(math.Float32frombits(uint32(bits)))
	}
	pick := in
	switch {
	case in.Op == ir.PickGreater || in.Op == ir.PickLess: // with a bound that is not NaN, nor a zero that the other would beat
		ok = known && (math.Abs(bound) > 0 || bound == 0 && math.Signbit(bound) == (in.Op == ir.PickGreater))
	case in.Op == ir.Add: // 0 + the greater of 0 and x
		pick, ok = a, a.Op == ir.PickGreater && a.Args[0] == in.Args[1] && b.Op == ir.Const && b.Imm == 0
	case in.Op == ir.Or:
		pick, ok = a, s.bothWays(in, ir.PickLess)
	case in.Op == ir.Sub && a.Op == ir.Or:
		pick, ok = &s.fn.Instrs[a.Args[0]], b.Op == ir.Xor && a.Args == b.Args && s.bothWays(a, ir.PickGreater)
	}
	if !ok {
		return 0, false
	}
	name := "fmin"
	if pick.Op == ir.PickGreater {
		name = "fmax"
	}
	return s.compute(name+lanesOf(in.Type), s.Register(pick.Args[0]), s.Register(pick.Args[1])), true
}

// bothWays reports whether an instruction's operands are one pick, made in both orders.
func (s *selector) bothWays(in *ir.Instr, pick ir.Op) bool {
	a, b := &s.fn.Instrs[in.Args[0]], &s.fn.Instrs[in.Args[1]]
	return a.Op == pick && b.Op == pick && a.Args[0] == b.Args[1] && a.Args[1] == b.Args[0]
}
