package gomlx_test

import (
	"strings"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/gomlx/core/graph"
)

func TestSortAndTopK(t *testing.T) {
	byComparator := func(before func(a, b, pivot *node) *node) func(x *node) []*node {
		return func(x *node) []*node {
			g, pivot := x.Graph(), graph.ReduceAllMean(x)
			comparator := graph.NewClosure(g, func(g *graph.Graph) []*node {
				a, b := graph.Parameter(g, "a", shapes.Make(x.DType())), graph.Parameter(g, "b", shapes.Make(x.DType()))
				graph.Parameter(g, "i", shapes.Make(dtypes.Int32))
				graph.Parameter(g, "j", shapes.Make(dtypes.Int32))
				return []*node{before(a, b, pivot)}
			})
			return graph.SortFunc(comparator, 1, true, graph.Round(x), graph.Iota(g, shapes.Make(dtypes.Int32, x.Shape().Dimensions...), 1))
		}
	}
	wantAsGoBackend(t, map[string]func(*node) []*node{
		"sort": func(x *node) []*node { return []*node{graph.Sort(x, 0, true), graph.Sort(x, -1, false)} },
		"ties": func(x *node) []*node {
			top, at := graph.TopK(graph.Round(x), 4, -1)
			bottom, from := graph.BottomK(graph.Round(x), 2, 0)
			return []*node{top, at, bottom, from}
		},
		"gradient": withGradient(func(x *node) *node { top, _ := graph.TopK(x, 3, 1); return top }),
		"key": byComparator(func(a, b, pivot *node) *node {
			return graph.GreaterThan(graph.Abs(graph.Sub(a, pivot)), graph.Abs(graph.Sub(b, pivot)))
		}),
		"no key": byComparator(func(a, b, pivot *node) *node {
			return graph.LogicalAnd(graph.LessThan(a, pivot), graph.GreaterOrEqual(b, pivot))
		}),
	})
}

func TestFFT(t *testing.T) {
	onEveryISA(t, func(t *testing.T, b compute.Backend) {
		got := must(graph.CallOnceN(b, func(x *node) []*node {
			half, whole := graph.RealFFT(x), graph.FFT(graph.ConvertDType(x, dtypes.Complex64), 2, 4)
			return []*node{half, graph.InverseRealFFT(half), whole, graph.Real(graph.InverseFFT(whole, 2, 4))}
		}, [][]float32{{1, 2, 3, 4}, {0, 1, 0, 0}}))
		wantEqual(t, got[0].Value(), any([][]complex64{{10, -2 + 2i, -2}, {1, -1i, -1}}))
		wantEqual(t, got[1].Value(), any([][]float32{{1, 2, 3, 4}, {0, 1, 0, 0}}))
		wantEqual(t, got[2].Value(), any([][]complex64{{11, -2 + 1i, -3, -2 - 1i}, {9, -2 + 3i, -1, -2 - 3i}}))
		wantEqual(t, got[3].Value(), got[1].Value())

		_, err := graph.CallOnce(b, func(x *node) *node { return graph.RealFFT(x, 8) }, []float32{1, 2, 3})
		if err == nil || !strings.Contains(err.Error(), "need the last dimensions to be [8]") {
			t.Errorf("a wrong length gave %v", err)
		}
	})
}
