// Graph runs PageRank, breadth-first search, shortest paths, connected components,
// betweenness centrality and a GCN layer, each written as a tensor program.
//
//	go run ./examples/graph -graph roads -vertices 1000000
//	go run ./examples/graph -graph roadNet-CA.txt.gz bfs paths
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"time"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/layouts"
)

var algorithms = []string{"pagerank", "bfs", "paths", "components", "betweenness", "gcn"}

type settings struct {
	graph, source, options, save string
	vertices, runs               int
	directed, weighted           bool
	algorithms                   []string
}

func main() {
	var s settings
	flag.StringVar(&s.graph, "graph", "powerlaw", "powerlaw, roads, or a `file` with an edge list")
	flag.IntVar(&s.vertices, "vertices", 1<<17, "of a generated graph")
	flag.BoolVar(&s.directed, "directed", false, "let each edge lead only one way")
	flag.BoolVar(&s.weighted, "weighted", false, "read lengths from the file's third column")
	flag.StringVar(&s.source, "source", "", "the `id` that searches start from (default: the vertex with the most edges)")
	flag.StringVar(&s.options, "options", "", "kiln's options, such as edges=push,frontier=bitmap")
	flag.IntVar(&s.runs, "runs", 3, "how many runs to take the fastest of, after the first")
	flag.StringVar(&s.save, "save", "", "write the graph to a `file`")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: graph [flags] [algorithms], of", algorithms)
		flag.PrintDefaults()
	}
	flag.Parse()
	s.algorithms = flag.Args()
	if err := s.run(os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "graph:", err)
		os.Exit(1)
	}
}

func (s settings) network() (network, error) {
	const mostVertices = 1 << 25
	generate := map[string]func(int, bool) network{"powerlaw": powerLaw, "roads": roads}[s.graph]
	switch {
	case generate == nil:
		return readNetwork(s.graph, s.directed, s.weighted)
	case s.vertices < 1 || s.vertices > mostVertices:
		return network{}, fmt.Errorf("-vertices takes 1 to %d", mostVertices)
	}
	return generate(s.vertices, s.directed), nil
}

func (s settings) run(out io.Writer) error {
	if len(s.algorithms) == 0 {
		s.algorithms = algorithms
	}
	if i := slices.IndexFunc(s.algorithms, func(name string) bool { return !slices.Contains(algorithms, name) }); i >= 0 {
		return fmt.Errorf("%q is none of %v", s.algorithms[i], algorithms)
	}
	options, err := backend.ParseOptions(s.options)
	if err != nil {
		return err
	}
	n, err := s.network()
	if err == nil && s.save != "" {
		err = n.write(s.save)
	}
	if err != nil {
		return err
	}
	source := n.busiest()
	if s.source != "" {
		if source = slices.IndexFunc(n.ids, func(id int64) bool { return fmt.Sprint(id) == s.source }); source < 0 {
			return fmt.Errorf("no vertex has the id %s", s.source)
		}
	}
	_, _ = fmt.Fprintf(out, "%d vertices, %d directed edges, source %d\n%-12s %10s %10s\n", len(n.ids), len(n.links), n.ids[source], "", "first, ms", "then, ms")
	shared, err := newSolver(n, options)
	for _, name := range s.algorithms {
		solver := shared
		if name == "components" && s.directed && err == nil {
			solver, err = newSolver(newNetwork(n.ids, n.links, false), options)
		}
		if err == nil {
			err = s.report(out, solver, name, source, n.ids)
		}
	}
	return err
}

// report times an algorithm. Its first run compiles it, and sorts the edges unless another has.
func (s settings) report(out io.Writer, solver *solver, name string, source int, ids []int64) error {
	start := time.Now()
	run, err := solver.compile(solver.programs()[name])
	if err != nil {
		return err
	}
	result, err := run(source)
	first := time.Since(start)
	best := first
	for i := 0; i < s.runs && err == nil; i++ {
		start = time.Now()
		_, err = run(source)
		best = min(best, time.Since(start))
	}
	if err != nil {
		return err
	}
	summary, err := summarise(name, numbers(result), ids)
	_, _ = fmt.Fprintf(out, "%-12s %10.2f %10.2f   %s\n", name, 1e3*first.Seconds(), 1e3*best.Seconds(), summary)
	return err
}

func summarise(name string, values []float64, ids []int64) (string, error) {
	switch name {
	case "bfs", "paths":
		reached := slices.DeleteFunc(values, func(x float64) bool { return x < 0 || math.IsInf(x, 1) })
		return fmt.Sprintf("%d reached, the furthest at %g", len(reached), slices.Max(reached)), nil
	case "components":
		slices.Sort(values)
		return fmt.Sprint(len(slices.Compact(values)), " components"), nil
	case "gcn":
		return fmt.Sprintf("%d features for each vertex, the largest %.4g", features, slices.Max(values)), nil
	}
	if slices.ContainsFunc(values, math.IsNaN) {
		return "", errors.New("there are more shortest paths than a float64 can count")
	}
	most := slices.Max(values)
	return fmt.Sprintf("vertex %d has the most, %.4g", ids[slices.Index(values, most)], most), nil
}

func numbers(b *backend.Buffer) []float64 {
	switch b.Shape().DType {
	case layouts.Int32:
		return widen(layouts.Elements[int32](b.Bytes()))
	case layouts.Float32:
		return widen(layouts.Elements[float32](b.Bytes()))
	}
	return slices.Clone(layouts.Elements[float64](b.Bytes()))
}

func widen[T int32 | float32](narrow []T) []float64 {
	wide := make([]float64, len(narrow))
	for i, x := range narrow {
		wide[i] = float64(x)
	}
	return wide
}
