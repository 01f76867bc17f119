package targets_test

import (
	"testing"

	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/layouts"
)

func TestBitsOfAMask(t *testing.T) {
	onShapes(t, func(t *testing.T, on target.Target, widest int) {
		if !on.Description().LoadsKeepUp {
			t.Skip("the target has no such ops")
		}
		b := ir.NewBuilder(on.Description().Lanes(widest))
		x := b.Load(b.Argument(layouts.Sized(layouts.Signed, max(widest, 4)), b.Lanes()), b.Int(0), b.Lanes())
		bits, out := b.Plus(b.LaneBits(b.Less(x, b.Bits(b.Type(x), 0))), 1<<20), b.Argument(layouts.Int32, 3)
		for i, result := range []ir.Value{bits, b.LowestBit(bits), b.And(bits, b.Plus(bits, -1))} {
			b.Store(out, b.Int(i), b.Splat(ir.I32, result), 1)
		}
		agreesWithPortable(t, on, b.Finish())
	})
}

func TestExpand(t *testing.T) {
	onShapes(t, func(t *testing.T, on target.Target, widest int) {
		lanes := on.Description().Lanes(widest)
		for unit := on.Description().Expands; unit > 0 && unit <= 4; unit *= 2 {
			b := ir.NewBuilder(lanes)
			x, mask := b.Load(b.Argument(layouts.Uint32, lanes), b.Int(0), lanes), b.LoadIndex(b.Argument(layouts.Int64, 1), b.Int(0))
			b.Store(b.Argument(layouts.Uint32, lanes), b.Int(0), b.Expand(x, mask, unit), lanes)
			b.Store(b.Argument(layouts.Int32, 1), b.Int(0), b.Splat(ir.I32, b.Ones(mask)), 1)
			agreesWithPortable(t, on, b.Finish())
		}
	})
}
