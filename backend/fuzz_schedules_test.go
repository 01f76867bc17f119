package backend_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/x86sim"
	"github.com/kiln/kiln/layouts"
)

// FuzzScheduleFile checks that a file is refused, or else changes no sum of whole numbers and keeps to the buffers.
func FuzzScheduleFile(f *testing.F) {
	g := graph.New()
	x := g.Parameter("x", layouts.NewShape(layouts.Float32, 19, 37))
	square := graph.MatMul(x, graph.Transpose(x, 1, 0))
	outputs := []*graph.Node{graph.Sub(square, graph.ReduceKeep(graph.OpMax, square, 1)), graph.Reduce(graph.OpAdd, x, 0),
		graph.Scatter(graph.OpAdd, x, graph.Convert(graph.Reduce(graph.OpMax, x, 1), layouts.Int32), x, graph.Rows(19, 37))}
	data := make([]float32, 19*37)
	for i := range data {
		data[i] = float32(i * i % 23 % (1 + i/37))
	}
	input, _ := backend.Wrap(data, 19, 37) // Run refuses the nil of a failure
	run := func(t testing.TB, e *backend.Executable) (all []byte) {
		results, err := e.Run(input)
		if err != nil {
			t.Fatal(err)
		}
		for _, result := range results {
			all = append(all, result.Bytes()...)
		}
		return all
	}
	options := backend.Options{ISA: x86sim.AVX512.Description().Name, Threads: 1}
	plain, err := backend.CompileWith(g, outputs, options, backend.Schedules{})
	if err != nil {
		f.Fatal(err)
	}
	want := run(f, plain)
	if len(plain.Schedules()) == 0 {
		f.Fatal("there is no schedule to change")
	}
	for _, s := range plain.Schedules() {
		for name := range s.Choices {
			for _, value := range []int64{-1, 0, 1, 2, 3, 16, 1 << 31, 1<<63 - 1} {
				f.Add(fmt.Sprintf("kiln schedules 1\r\n%s %s=%d # a note\n", s.Group, name, value))
			}
		}
	}
	options.Schedules = filepath.Join(f.TempDir(), "schedules")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(options.Schedules, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		e, err := backend.Compile(g, outputs, options)
		if errors.Is(err, backend.ErrInternal) || err == nil && !slices.Equal(run(t, e), want) {
			t.Errorf("%q gives other results, or %v", text, err)
		}
	})
}
