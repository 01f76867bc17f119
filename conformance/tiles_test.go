package conformance_test

import (
	"errors"
	"flag"
	"runtime"
	"slices"
	"testing"

	"github.com/kiln/kiln/conformance"
	"github.com/kiln/kiln/internal/microkernels/targets"
	"github.com/kiln/kiln/internal/x86sim"
	"github.com/kiln/kiln/layouts"
)

var everyCaseOnAMX = flag.Bool("amx", false, "simulate AMX on every case and variant, whatever it costs")

// Its tiny caches cut small products into several blocks.
var smallAMX = &machine{Target: x86sim.AMX, l1: 4 << 10, l2: 32 << 10}

func init() { targets.Register(smallAMX) }

func TestSimulatedAMX(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	isas := []string{smallAMX.Description().Name, x86sim.AMX.Description().Name}
	for _, c := range conformance.Cases() {
		var errs []error
		switch narrow := c.DType.Size() < 4 && c.DType != layouts.Bool; {
		case *everyCaseOnAMX:
			errs = c.Check(conformance.Full, isas...)
		case narrow && slices.Contains([]string{"words", "dot", "matmul"}, c.Family()) && c.Cost() < 3e6:
			errs = c.Check(conformance.Single, isas[0])
		}
		if err := errors.Join(errs...); err != nil {
			t.Error(err)
		}
	}
}
