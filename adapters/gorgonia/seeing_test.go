package kiln_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	G "gorgonia.org/gorgonia"

	kiln "github.com/kiln/kiln/adapters/gorgonia"
)

func TestEachMachineReadsTheTunedFile(t *testing.T) {
	b, file := newBuilder(G.Float32), filepath.Join(t.TempDir(), "tuned.txt")
	must(G.Mul(b.given(make([]float64, 20*64), 20, 64), b.given(make([]float64, 64*48), 64, 48)))
	options := kiln.WithOptions("budget=10ms,tune=" + file)
	run(t, kiln.NewMachine(b.g, options))
	if text, err := os.ReadFile(file); !strings.Contains(string(text), "dot 20×48×64") {
		t.Errorf("the file is %q, %v", text, err)
	}
	if err := os.WriteFile(file, []byte("damaged"), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := kiln.NewMachine(b.g, options).RunAll(); err == nil || !strings.Contains(err.Error(), file) {
		t.Errorf("a damaged file gives %v", err)
	}
}
