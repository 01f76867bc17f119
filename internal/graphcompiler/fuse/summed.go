package fuse

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/graphcompiler/rewrite"
	"github.com/kiln/kiln/layouts"
)

// This file is how attention's backward pass takes a band of queries at a time, so that its memory is linear.

// backwardTogether orders nodes so that each such pass comes in one run, after all that it needs. Its group
// could take no more products once the result of the first had been read.
func backwardTogether(live []*graph.Node) []*graph.Node {
	products := readersOfScores(live)
	if len(products) == 0 {
		return live
	}
	var order []*graph.Node
	taken := map[*graph.Node]bool{}
	for _, n := range live {
		if products[n] == nil {
			if !taken[n] {
				order, taken[n] = append(order, n), true
			}
			continue
		}
		var run []*graph.Node
		for pending := append([]*graph.Node{n}, products[n]...); len(pending) > 0; pending = pending[1:] {
			if x := pending[0]; !taken[x] {
				taken[x], run, pending = true, append(run, x), append(pending, x.Args...)
			}
		}
		// First comes what the scores need, then they and their gradient, and last the products.
		stage := map[*graph.Node]int{}
		slices.SortFunc(run, func(a, b *graph.Node) int { return a.ID() - b.ID() })
		for _, x := range run {
			if products[x] != nil {
				stage[x] = 1
			} else if slices.Contains(products[n], x) {
				stage[x] = 2
			}
			for _, arg := range x.Args {
				stage[x] = max(stage[x], stage[arg])
			}
		}
		slices.SortStableFunc(run, func(a, b *graph.Node) int { return stage[a] - stage[b] })
		order = append(order, run...)
	}
	return order
}

// readersOfScores returns the products of each pass, for the dots that make its scores and their gradient.
func readersOfScores(live []*graph.Node) map[*graph.Node][]*graph.Node {
	again, products := rewrite.Recomputed(live), map[*graph.Node][]*graph.Node{}
	for _, n := range live {
		if i := slices.IndexFunc(n.Args, func(x *graph.Node) bool { return again[x] != nil }); i >= 0 && n.Kind == graph.KindDot {
			products[again[n.Args[i]]] = append(products[again[n.Args[i]]], n)
		}
	}
	wanted := map[*graph.Node]*graph.Node{} // the scores that a node of their size is combined with
	for _, n := range slices.Backward(live) {
		scores := cmp.Or(again[n], wanted[n])
		if scores != nil && n.Kind == graph.KindDot {
			products[n] = products[scores]
			continue
		}
		for _, x := range n.Args {
			if scores != nil && x.Shape.Size() == scores.Shape.Size() {
				wanted[x] = scores
			}
		}
	}
	return products
}

// backward returns such a pass with the products that sum over the queries made to do so band by band, and
// the number of queries. It returns nil for other loops, and for heads that are small and have nothing to skip.
func (f *fuser) backward(loops []*plan.Loop) ([]*plan.Loop, int) {
	first := slices.IndexFunc(loops, makesScores)
	if first < 0 || !slices.ContainsFunc(loops[first+1:], makesScores) || !slices.ContainsFunc(loops, findsPeaks) {
		return nil, 0
	}
	scores := loops[first]
	m, n, _ := scores.Axes()
	if scores.Space[m]*scores.Space[n]*scores.Widest() <= f.Cache/8 && !slices.ContainsFunc(loops, (*plan.Loop).IsBounded) {
		return nil, 0
	}
	loops = slices.Clone(loops)
	for i, l := range loops {
		if i > first && turns(loops[first:i], l) {
			if !maySum(l) {
				return nil, 0
			}
			loops[i] = l.Summing()
		}
	}
	return loops, layouts.Product(scores.Space[:n])
}

// queryAxes is sharedAxes for the loops of a backward pass.
func queryAxes(loops []*plan.Loop, queries int) []int {
	heads := 0
	for _, l := range loops {
		if l.Dot == nil {
			continue
		}
		rows, _, _ := l.Axes()
		if l.SumsBands() {
			batch := layouts.Product(l.Stores[0].To.Varying(l.Space, 0, rows))
			if heads != 0 && heads != batch {
				return nil
			}
			rows, heads = rows-1, batch
		}
		if layouts.Product(l.Space[:rows+1]) != queries {
			return nil
		}
	}
	if shared := commonAxes(loops, queries); shared != nil && shared[len(shared)-1] >= fewRows && keepToRows(loops, shared) {
		return shared
	}
	return nil
}

func findsPeaks(l *plan.Loop) bool {
	return slices.ContainsFunc(l.Stores, func(s plan.Store) bool { return s.Combiner == graph.OpMax })
}

// maySum reports whether a product's operands can be multiplied as they lie.
func maySum(l *plan.Loop) bool {
	_, n, _ := l.Axes()
	right := l.Dot.Right
	return !l.Dot.Words.Valid() && l.Dot.Groups == nil && !l.IsBounded() && right.Kind == plan.Read && right.From.Window == nil && right.From.Strides[n] == 1
}
