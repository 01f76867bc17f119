package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	gonum "gonum.org/v1/gonum/graph"
	centrality "gonum.org/v1/gonum/graph/network"
	"gonum.org/v1/gonum/graph/path"
	"gonum.org/v1/gonum/graph/simple"
	"gonum.org/v1/gonum/graph/topo"
	"gonum.org/v1/gonum/mat"

	"github.com/kiln/kiln/backend"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (n network) forGonum() (plain *simple.DirectedGraph, weighted *simple.WeightedDirectedGraph) {
	plain, weighted = simple.NewDirectedGraph(), simple.NewWeightedDirectedGraph(0, math.Inf(1))
	for v := range n.ids {
		plain.AddNode(simple.Node(v))
		weighted.AddNode(simple.Node(v))
	}
	for _, l := range n.links {
		plain.SetEdge(simple.Edge{F: simple.Node(l.from), T: simple.Node(l.to)})
		weighted.SetWeightedEdge(simple.WeightedEdge{F: simple.Node(l.from), T: simple.Node(l.to), W: float64(l.length)})
	}
	return plain, weighted
}

func (n network) each(value func(v int64) float64) []float64 {
	values := make([]float64, len(n.ids))
	for v := range values {
		values[v] = value(int64(v))
	}
	return values
}

func wantClose(t *testing.T, name string, got, want []float64, tolerance float64) {
	t.Helper()
	for i := range want {
		if got[i] != want[i] && !(math.Abs(got[i]-want[i]) <= tolerance) {
			t.Fatalf("%s: element %d is %v, want %v", name, i, got[i], want[i])
		}
	}
}

// forSchedules tries both kinds of graph with each choice of schedule.
func forSchedules(t *testing.T, vertices int, directed bool, schedules []string, reference func(network) func(*testing.T, *solver)) {
	for kind, n := range map[string]network{"powerlaw": powerLaw(vertices/2, directed), "roads": roads(vertices, directed)} {
		check := reference(n)
		for _, options := range schedules {
			t.Run(fmt.Sprint(kind, "/", options), func(t *testing.T) {
				t.Parallel()
				check(t, must(newSolver(n, must(backend.ParseOptions(options)))))
			})
		}
	}
}

var schedules = []string{"", "threads=1,edges=pull,frontier=bitmap", "edges=push,frontier=list", "edges=blocked,isa=avx2"}

func TestSearchesMatchGonum(t *testing.T) {
	for _, directed := range []bool{false, true} {
		forSchedules(t, 3200, directed, schedules, func(n network) func(*testing.T, *solver) {
			plain, weighted := n.forGonum()
			source := simple.Node(n.busiest())
			hops := path.DijkstraFrom(source, plain)
			levels := n.each(func(v int64) float64 {
				if math.IsInf(hops.WeightTo(v), 1) {
					return -1
				}
				return hops.WeightTo(v)
			})
			distances := n.each(path.DijkstraFrom(source, weighted).WeightTo)
			return func(t *testing.T, s *solver) {
				wantClose(t, "bfs", numbers(must(must(s.compile(breadthFirst))(int(source)))), levels, 0)
				inBands := must(s.compile(func(e edges, source node) node { return shortestPaths(e, source, 150) }))
				wantClose(t, "paths", numbers(must(inBands(int(source)))), distances, 0)
			}
		})
	}
}

func TestPageRankMatchesGonum(t *testing.T) {
	forSchedules(t, 3200, true, schedules, func(n network) func(*testing.T, *solver) {
		plain, _ := n.forGonum()
		ranks := centrality.PageRankSparse(plain, 0.85, 1e-10)
		want := n.each(func(v int64) float64 { return ranks[v] })
		return func(t *testing.T, s *solver) {
			run := must(s.compile(func(e edges, _ node) node { return pageRank(e, 100) }))
			wantClose(t, "pagerank", numbers(must(run(0))), want, 1e-5*slices.Max(want))
		}
	})
}

func TestComponentsMatchGonum(t *testing.T) {
	forSchedules(t, 3200, false, schedules, func(n network) func(*testing.T, *solver) {
		plain, _ := n.forGonum()
		want := make([]float64, len(n.ids))
		for _, members := range topo.ConnectedComponents(gonum.Undirect{G: plain}) {
			least := slices.MinFunc(members, func(a, b gonum.Node) int { return int(a.ID() - b.ID()) })
			for _, v := range members {
				want[v.ID()] = float64(least.ID())
			}
		}
		return func(t *testing.T, s *solver) {
			wantClose(t, "components", numbers(must(must(s.compile(s.programs()["components"]))(0))), want, 0)
		}
	})
}

func TestBetweennessMatchesGonum(t *testing.T) {
	for _, directed := range []bool{false, true} {
		forSchedules(t, 150, directed, []string{"", "frontier=list", "frontier=list,isa=portable"}, func(n network) func(*testing.T, *solver) {
			plain, _ := n.forGonum()
			scores := centrality.Betweenness(plain)
			return func(t *testing.T, s *solver) {
				run, total := must(s.compile(betweenness)), make([]float64, len(n.ids))
				for source := range n.ids {
					for v, part := range numbers(must(run(source))) {
						total[v] += part
					}
				}
				wantClose(t, "betweenness", total, n.each(func(v int64) float64 { return scores[v] }), 1e-9)
			}
		})
	}
}

func TestConvolutionMatchesADenseProduct(t *testing.T) {
	forSchedules(t, 900, false, schedules[:3], func(n network) func(*testing.T, *solver) {
		size := len(n.ids)
		adjacent, degree := mat.NewDense(size, size, nil), n.each(func(int64) float64 { return 1 })
		for _, l := range n.links {
			degree[l.to]++
		}
		for _, l := range n.links {
			adjacent.Set(int(l.to), int(l.from), 1/math.Sqrt(degree[l.to]*degree[l.from]))
		}
		for v := range size {
			adjacent.Set(v, v, 1/degree[v])
		}
		var want mat.Dense
		want.Product(adjacent, mat.NewDense(size, features, widen(noise(size*features))), mat.NewDense(features, features, widen(noise(features*features))))
		want.Apply(func(_, _ int, x float64) float64 { return max(x, 0) }, &want)
		return func(t *testing.T, s *solver) {
			wantClose(t, "gcn", numbers(must(must(s.compile(s.programs()["gcn"]))(0))), want.RawMatrix().Data, 1e-5)
		}
	})
}

func saved(t *testing.T, text string) string {
	file := filepath.Join(t.TempDir(), "edges.txt")
	if err := os.WriteFile(file, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return file
}

func TestEdgeListsAsPeopleSaveThem(t *testing.T) {
	const snap = "# Directed graph: edges.txt\n# FromNodeId\tToNodeId\n7\t9000000000\n9000000000\t12\n12\t12\n7\t9000000000\n"
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	must(zipper.Write([]byte(snap)))
	must(0, zipper.Close())
	want := network{[]int64{7, 12, 9000000000}, []link{{0, 2, 1}, {2, 1, 1}}}
	for name, text := range map[string]string{
		"snap":    snap,
		"gzip":    zipped.String(),
		"windows": "\ufeff" + strings.ReplaceAll(snap, "\n", "\r\n"),
		"cr":      strings.ReplaceAll(snap, "\n", "\r"),
		"utf-16":  "\xff\xfe" + strings.Join(strings.Split(snap, ""), "\x00") + "\x00",
		"csv":     "node_1,node_2\n\"7\",\"9000000000\"\n,\n9000000000, 12",
		"times":   "% with times\n\n 7 9000000000 1217567877\n9000000000 12 1217573801 # last\n",
	} {
		if got, err := readNetwork(saved(t, text), true, false); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
	for text, cause := range map[string]string{
		"# nothing\n":        "no edges",
		"1 2 3\n4\n":         "line 2",
		"1 2 3\n4 five 6\n":  `"five" is not a whole number`,
		"1 2 -3\n":           `"-3" is not a number from 0 up`,
		"1;2;3,5\n":          "one length",
		zipped.String()[:30]: "unexpected EOF",
	} {
		if _, err := readNetwork(saved(t, text), true, true); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want %q", text, err, cause)
		}
	}
}

func TestTheCommandReportsEachAlgorithm(t *testing.T) {
	for text, wants := range map[string][]string{
		"10 20 2\n20 30 0.5\n40 50 1\n": {"5 vertices, 6 directed edges, source 20", "the furthest at 2\n", "2 components"},
		"5 5 1\n":                       {"1 vertices, 0 directed edges", "1 reached", "1 components"},
	} {
		var out strings.Builder
		must(0, settings{graph: saved(t, text), weighted: true}.run(&out))
		for _, want := range wants {
			if !strings.Contains(out.String(), want) {
				t.Errorf("%q is missing from\n%s", want, &out)
			}
		}
	}
}
