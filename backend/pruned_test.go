package backend

import (
	"testing"

	"github.com/kiln/kiln/internal/microkernels/targets"
	"github.com/kiln/kiln/internal/x86sim"
	"github.com/kiln/kiln/layouts"
)

func TestEveryWayToRunFindsPrunedWeights(t *testing.T) {
	on := smallCaches{x86sim.AVX512}
	targets.Register(on)
	x, weights := prunedMatrix(layouts.Float32, 0, 1, 200), func() *Buffer { return prunedMatrix(layouts.Float32, 0.9, 100, 200) }
	dense, inputs := prunedProduct(t, x, weights(), layouts.Float32, "parameter", Options{})
	want, err := dense.Run(inputs...)
	if err != nil {
		t.Fatal(err)
	}
	e, _ := prunedProduct(t, x, weights(), layouts.Float32, "frozen", Options{ISA: on.Description().Name})
	for name, run := range map[string]func(outputs, inputs []*Buffer) error{"RunInto": e.RunInto, "RunUpdating": e.RunUpdating} {
		w, y := weights(), prunedMatrix(layouts.Float32, 0, 1, 100)
		if err := run([]*Buffer{y}, []*Buffer{x, w}); err != nil || !sameNumbers(y, want[0]) {
			t.Errorf("%s gave other numbers than the dense product, or %v", name, err)
		}
		if v := e.pruning.find(&w.contents().variants, []*Buffer{x, w}); v == nil || v.executable == nil {
			t.Errorf("%s left the weights dense", name)
		}
	}
}
