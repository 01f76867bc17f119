package target

import (
	"testing"

	"github.com/klauspost/cpuid/v2"
)

func TestTheSystemAgreesWithTheCPU(t *testing.T) {
	l1, l2 := systemCaches()
	if l1 == 0 || cpuid.CPU.Cache.L1D <= 0 || !uniform {
		t.Skip("there is nothing to compare")
	}
	// Cores that share an L2 each get a part of it.
	if l1 != cpuid.CPU.Cache.L1D || l2 == 0 || cpuid.CPU.Cache.L2%l2 != 0 {
		t.Errorf("the system tells of %d and %d bytes, and the CPU of %+v", l1, l2, cpuid.CPU.Cache)
	}
}
