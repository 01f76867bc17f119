package targets_test

import (
	"testing"

	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/layouts"
)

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
