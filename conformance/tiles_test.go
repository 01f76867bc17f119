package conformance_test

import (
	"errors"
	"flag"
	"runtime"
	"testing"

	"github.com/kiln/kiln/conformance"
	"github.com/kiln/kiln/internal/microkernels/targets"
	"github.com/kiln/kiln/internal/x86sim"
)

var everyProductOnAMX = flag.Bool("amx", false, "simulate AMX on every product, whatever it costs")

// Its tiny caches cut small products into several blocks.
var smallAMX = &machine{Target: x86sim.AMX, l1: 4 << 10, l2: 32 << 10}

func init() { targets.Register(smallAMX) }

func TestSimulatedAMX(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	effort, isas := conformance.Single, []string{smallAMX.Description().Name}
	if *everyProductOnAMX {
		effort, isas = conformance.Quick, append(isas, x86sim.AMX.Description().Name)
	}
	for _, c := range conformance.Cases() {
		if !c.Multiplies() || !*everyProductOnAMX && (c.DType.Size() >= 4 || c.Cost() > 1e6) {
			continue
		}
		t.Run(c.Name, func(t *testing.T) {
			if err := errors.Join(c.Check(effort, isas...)...); err != nil {
				t.Error(err)
			}
		})
	}
}
