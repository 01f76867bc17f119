package conformance_test

import (
	"runtime"
	"testing"

	"github.com/kiln/kiln/conformance"
)

func TestBandsOnOtherMachines(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	for i, c := range conformance.Cases() {
		if c.Family() != "band" {
			continue
		}
		if err := c.Check(conformance.Quick, machines[i%len(machines)].Description().Name)[0]; err != nil {
			t.Error(err)
		}
	}
}
