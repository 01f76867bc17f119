package gomlx_test

import (
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/support/backendtest"

	"github.com/kiln/kiln/internal/microkernels/targets"
)

// GoMLX's suite skips whatever a backend does not advertise, so its passes are
// counted and its skips are listed. GoMLX's Go backend passes 739 cases.
const suitePasses = 779

// suiteSkips holds the reason for each case that is skipped.
var suiteSkips = map[string]string{
	"Profiling": "GoMLX's profiler times each op, and a fused kernel has no time for each op",
}

// Only the output of a test binary tells how its cases ended, so the suite runs in a process of its own.
func TestComputeSuite(t *testing.T) {
	const isChild = "KILN_TEST_COMPUTE_SUITE"
	onISAs(t, targets.Names(), func(t *testing.T, b compute.Backend) {
		if os.Getenv(isChild) != "" {
			backendtest.RunAll(t, b, nil)
			return
		}
		child := exec.Command(os.Args[0], "-test.v", "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
		child.Env = append(os.Environ(), isChild+"=1")
		output, err := child.CombinedOutput()
		if err != nil {
			t.Fatalf("%v; output:\n%s", err, output)
		}
		cases := casesByOutcome(string(output), t.Name()+"/")
		wantEqual(t, len(cases["PASS"]), suitePasses)
		wantEqual(t, cases["SKIP"], slices.Sorted(maps.Keys(suiteSkips)))
	})
}

// casesByOutcome returns the sorted names of the cases under a prefix. One that
// has cases of its own does not count as a pass.
func casesByOutcome(output, prefix string) map[string][]string {
	outcomes := map[string]string{}
	for _, match := range regexp.MustCompile(`--- (\w+): `+prefix+`(\S+)`).FindAllStringSubmatch(output, -1) {
		outcomes[match[2]] = match[1]
	}
	names, cases := slices.Sorted(maps.Keys(outcomes)), map[string][]string{}
	for _, name := range names {
		isParent := slices.ContainsFunc(names, func(other string) bool { return strings.HasPrefix(other, name+"/") })
		if outcome := outcomes[name]; outcome != "PASS" || !isParent {
			cases[outcome] = append(cases[outcome], name)
		}
	}
	return cases
}
