package main

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/models/recorded"
)

func TestEveryPartPrintsKilnsFiguresWithoutThePeers(t *testing.T) {
	var out strings.Builder
	err := run([]string{
		"-encoder", recorded.Path("encoder"), "-llama", recorded.Path("llama"), "-python", filepath.Join(t.TempDir(), "no-python"),
		"-time", "1ms", "-shapes", "2x5", "-lengths", "3", "-prompt", "4", "-steps", "2", "-bits", "8",
	}, &out)
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range []string{
		`first answer, ms +\| +\d+ \|`, `2x5 +\| +\| +\d\.\d+ \| +\|`, `weights=int8 +\| +Q8_0 \| +\d+ \| +\|`,
		`the default +\| +1\.000000 \| +1\.000000 \| +\d+\.\d+ \| +100\.0%`, `weights=int8 +\| +(0\.99|1\.00)`,
	} {
		if !regexp.MustCompile(row).MatchString(out.String()) {
			t.Errorf("no row matches %s in\n%s", row, out.String())
		}
	}
}
