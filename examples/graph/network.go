package main

import (
	"cmp"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
)

type link struct {
	from, to int32
	length   float32
}

// network is a graph with no loops and no parallel edges. An undirected one has each edge both ways.
type network struct {
	ids   []int64 // of the vertices, as a file names them
	links []link
}

// newNetwork keeps the shortest of any parallel links.
func newNetwork(ids []int64, links []link, directed bool) network {
	links = slices.DeleteFunc(slices.Clone(links), func(l link) bool { return l.from == l.to })
	if !directed {
		for _, l := range links {
			links = append(links, link{l.to, l.from, l.length})
		}
	}
	slices.SortFunc(links, func(a, b link) int {
		if a.from != b.from {
			return int(a.from - b.from)
		}
		return cmp.Or(int(a.to-b.to), cmp.Compare(a.length, b.length))
	})
	return network{ids, slices.CompactFunc(links, func(a, b link) bool { return a.from == b.from && a.to == b.to })}
}

func numbered(vertices int) []int64 {
	ids := make([]int64, vertices)
	for i := range ids {
		ids[i] = int64(i)
	}
	return ids
}

func randomLength(r *rand.Rand) float32 { return float32(1 + r.IntN(100)) }

// powerLaw draws 8 edges for each vertex by R-MAT, with Graph500's probabilities, and shuffles the vertices.
func powerLaw(vertices int, directed bool) network {
	const edgesEach, a, b, c = 8, 0.57, 0.19, 0.19
	r := rand.New(rand.NewPCG(1, 2))
	shuffled, links := r.Perm(vertices), make([]link, edgesEach*vertices)
	for i := range links {
		var from, to int
		for range bits.Len(uint(vertices - 1)) {
			u := r.Float32()
			if from, to = 2*from, 2*to; u >= a+b {
				from++
			}
			if u >= a && u < a+b || u >= a+b+c {
				to++
			}
		}
		links[i] = link{int32(shuffled[from%vertices]), int32(shuffled[to%vertices]), randomLength(r)}
	}
	return newNetwork(numbered(vertices), links, directed)
}

// roads returns a square grid with some streets missing, which leaves 2.8 at a crossing.
func roads(vertices int, directed bool) network {
	const kept = 0.7
	r, side := rand.New(rand.NewPCG(1, 2)), int(math.Ceil(math.Sqrt(float64(vertices))))
	var links []link
	for v := range vertices {
		for _, next := range []int{v + 1, v + side} {
			if next < vertices && (next == v+side || next%side != 0) && r.Float64() < kept {
				links = append(links, link{int32(v), int32(next), randomLength(r)})
			}
		}
	}
	return newNetwork(numbered(vertices), links, directed)
}

// busiest returns the first vertex with the most edges out.
func (n network) busiest() int {
	degrees := make([]int, len(n.ids))
	for _, l := range n.links {
		degrees[l.from]++
	}
	return slices.Index(degrees, slices.Max(degrees))
}
