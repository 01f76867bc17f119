package targets_test

import (
	"runtime"
	"testing"

	"github.com/kiln/kiln/internal/microkernels/targets"
)

func TestAnotherArchitectureSetsNoLimit(t *testing.T) {
	best := targets.Best("").Description().Name
	for arch, name := range map[string]string{"amd64": "avx2", "arm64": "neon"} {
		want := best
		if arch == runtime.GOARCH && best != "portable" {
			want = name
		}
		if got := targets.Best(name).Description().Name; got != want {
			t.Errorf("isa=%s chooses %s, want %s", name, got, want)
		}
	}
}
