package gomlx_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/support/backendtest"
)

// These cases of GoMLX's suite use 8-bit integers without asking whether the backend has them.
var eightBitCases = []string{
	"BinaryOps/Bitwise/^(And|Or|Xor)$",
	"UnaryOps/^(BitCount|Clz)$",
	"SpecialOps/^(Where|Iota|Concatenate)$",
	"SpecialOps/BroadcastInDim/Prefix",
}

// The suite skips what a backend does not advertise, so its passes are counted too.
const suitePasses = 212

// A case can be left out only by a flag, so the suite runs in a process of its own.
func TestComputeSuite(t *testing.T) {
	const isChild = "KILN_TEST_COMPUTE_SUITE"
	onEveryISA(t, func(t *testing.T, b compute.Backend) {
		if os.Getenv(isChild) != "" {
			backendtest.RunAll(t, b, nil)
			return
		}
		prefix := t.Name() + "/"
		child := exec.Command(os.Args[0], "-test.v", "-test.run="+t.Name(), "-test.skip="+prefix+strings.Join(eightBitCases, "|"+prefix))
		child.Env = append(os.Environ(), isChild+"=1")
		output, err := child.CombinedOutput()
		if passes := strings.Count(string(output), "--- PASS: "+prefix); err != nil || passes != suitePasses {
			t.Errorf("%d cases pass, want %d; error %v; output:\n%s", passes, suitePasses, err, output)
		}
	})
}
