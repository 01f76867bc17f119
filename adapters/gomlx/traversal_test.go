package gomlx_test

import (
	"log/slog"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/gomlx/core/autodiff"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"

	"github.com/kiln/kiln/adapters/gomlx"
)

// reported returns a number that kiln logs of the last graph that use compiles.
func reported(name string, use func(compute.Backend)) int {
	var log strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	use(must(compute.NewWithConfig(gomlx.Name + ":verbose")))
	found := regexp.MustCompile(" "+name+`=(\d+)`).FindAllStringSubmatch(log.String(), -1)
	return must(strconv.Atoi(found[len(found)-1][1]))
}

func TestAGraphLayerAndItsGradientsStoreNoRowForAnEdge(t *testing.T) {
	const vertices, edges, features = 100, 9000, 32
	r := rand.New(rand.NewPCG(1, 2))
	x, weights, from, to := make([]float32, vertices*features), make([]float32, edges), make([]int32, edges), make([]int32, edges)
	for i := range edges {
		x[i%len(x)], weights[i], from[i], to[i] = float32(r.IntN(3)-1), float32(r.IntN(3)-1), r.Int32N(vertices), r.Int32N(vertices)
	}
	run := func(b compute.Backend) (values []any) {
		for _, result := range graph.MustNewExec(b, func(x, weights, from, to *node) []*node {
			y := graph.Scatter(to, graph.Mul(graph.Gather(x, from), weights), x.Shape(), false, false)
			return append(autodiff.Gradient(graph.ReduceAllSum(graph.Mul(y, y)), x, weights), y)
		}).MustCall(tensors.FromFlatDataAndDimensions(x, vertices, features), tensors.FromFlatDataAndDimensions(weights, edges, 1),
			tensors.FromFlatDataAndDimensions(from, edges, 1), tensors.FromFlatDataAndDimensions(to, edges, 1)) {
			values = append(values, result.Value())
		}
		return values
	}
	if arena := reported("arena", func(b compute.Backend) { wantEqual(t, run(b), run(goBackend)) }); arena > 12*edges {
		t.Errorf("the layer takes %d bytes", arena)
	}
}

func TestASearchFollowsItsFrontier(t *testing.T) {
	const vertices = 5000 // in a line
	next, want := make([][]int32, vertices), make([]int32, vertices)
	for v := range int32(vertices) {
		next[v], want[v] = []int32{v + 1}, v
	}
	search := func(to *node) *node {
		g := to.Graph()
		from := graph.IotaFull(g, to.Shape())
		active := graph.Equal(graph.Reshape(from, vertices), graph.ScalarZero(g, dtypes.Int32))
		level := graph.Where(active, graph.ScalarZero(g, dtypes.Int32), graph.Infinity(g, dtypes.Int32, 1))
		closure := func(build func(active, level *node) []*node) *graph.Function {
			return graph.NewClosure(g, func(g *graph.Graph) []*node {
				return build(graph.Parameter(g, "active", active.Shape()), graph.Parameter(g, "level", level.Shape()))
			})
		}
		return graph.While(closure(func(active, _ *node) []*node { return []*node{graph.LogicalAny(active)} }),
			closure(func(active, level *node) []*node {
				offers := graph.Where(active, graph.AddScalar(level, 1), graph.Infinity(g, dtypes.Int32, 1))
				best := graph.ScatterMin(level, to, graph.Gather(offers, from), false, false)
				return []*node{graph.LessThan(best, level), best}
			}), active, level)[1]
	}
	if reported("frontiers", func(b compute.Backend) { wantEqual(t, graph.MustNewExec(b, search).MustCall1(next).Value(), want) }) != 1 {
		t.Error("the loop visits every edge in each iteration")
	}
}
