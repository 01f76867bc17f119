package gomlx_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTuneAndExplain(t *testing.T) {
	folder := t.TempDir()
	file := filepath.Join(folder, "tuned.txt")
	exec, _ := largestProduct("kiln:budget=10ms,tune="+file+",explain="+folder, 64)
	wantEqual(t, exec.MustCall(matrixOf(1, 20, 64))[0].Value(), float32(64*nearlyOne))
	pages := must(filepath.Glob(filepath.Join(folder, "*.html")))
	for _, name := range []string{file, pages[0]} {
		if !strings.Contains(string(must(os.ReadFile(name))), "dot 20×64×64") {
			t.Errorf("%s lacks the product", name)
		}
	}
}
