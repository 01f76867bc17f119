//go:build amd64 || arm64

package backend_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// The child gives up the right to make memory executable, as systemd's MemoryDenyWriteExecute would have it.
func TestWithoutExecutableMemory(t *testing.T) {
	const isChild = "KILN_TEST_NO_EXECUTABLE_MEMORY"
	if _, err := unix.PrctlRetInt(unix.PR_GET_MDWE, 0, 0, 0, 0); err != nil {
		t.Skip("this kernel cannot refuse executable memory: ", err)
	}
	if os.Getenv(isChild) == "" {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), isChild+"=1", backend.OptionsVariable+"=")
		output, err := child.CombinedOutput()
		if text := string(output); err != nil || strings.Count(text, "portable executor") != 1 || !strings.Contains(text, "permission denied") {
			t.Errorf("want one warning with its cause, and got %v:\n%s", err, text)
		}
		return
	}
	if err := unix.Prctl(unix.PR_SET_MDWE, unix.PR_MDWE_REFUSE_EXEC_GAIN, 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		g := graph.New()
		x := g.Parameter("x", layouts.NewShape(layouts.Float32, 3))
		square, err := backend.Compile(g, []*graph.Node{graph.Mul(x, x)}, backend.Options{})
		if err != nil {
			t.Fatal(err)
		}
		input, _ := backend.Wrap([]float32{1, 2, 3}, 3) // Run refuses the nil of a failure
		outputs, err := square.Run(input)
		if err != nil || !slices.Equal(layouts.Elements[float32](outputs[0].Bytes()), []float32{1, 4, 9}) {
			t.Fatal(outputs, err)
		}
	}
}
