package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
)

// retry guards rewrites that hold only for finite values. The region that depends
// on them runs to its end, and is then checked once: a branch round each would keep
// its readers from fusing with it. The region stops short of calls, which must
// neither see a wrong value nor run twice.
type retry struct {
	graph.Function
	risky         map[*graph.Node]bool
	inside, after []bool // by node: in the region, or waiting for it
}

// newRetry finds the region of the nodes that gain by a rewrite.
func newRetry(p graph.Function, gains func(*graph.Node) bool) retry {
	live, count := p.Live(), len(p.Graph.Nodes())
	r := retry{p, map[*graph.Node]bool{}, make([]bool, count), make([]bool, count)}
	for _, n := range live {
		reads := func(set []bool) bool {
			return slices.ContainsFunc(n.Args, func(arg *graph.Node) bool { return set[arg.ID()] })
		}
		switch {
		case reads(r.after), n.Callee != nil && reads(r.inside):
			r.after[n.ID()] = true
		case gains(n):
			r.risky[n], r.inside[n.ID()] = true, true
		default:
			r.inside[n.ID()] = reads(r.inside)
		}
	}
	return r
}

// exits returns the region's nodes that are read outside it.
func (r retry) exits(live []*graph.Node) (exits []*graph.Node) {
	read := slices.Clone(r.Outputs)
	for _, n := range live {
		if r.after[n.ID()] {
			read = append(read, n.Args...)
		}
	}
	seen := map[*graph.Node]bool{}
	for _, n := range read {
		if r.inside[n.ID()] && !seen[n] {
			exits, seen[n] = append(exits, n), true
		}
	}
	return exits
}

// extract returns the function that computes some nodes from parameters and the
// results of calls, and which of those it takes.
func extract(outputs []*graph.Node) (f graph.Function, leaves []*graph.Node) {
	f.Graph = graph.New()
	f.Outputs = idioms.Transplant(f.Graph, outputs, func(n *graph.Node) *graph.Node {
		if n.Kind != graph.KindParameter && n.Kind != graph.KindResult {
			return nil
		}
		leaves = append(leaves, n)
		return f.Graph.Parameter(n.Name, n.Shape)
	})
	return f, leaves
}

// rewrite replaces each risky node by its fast form, which comes with numbers that
// are all finite if it is right.
func (r retry) rewrite(later func(graph.Function) graph.Routine, fast func(n *graph.Node, args []*graph.Node) (y, check *graph.Node)) (graph.Function, error) {
	if len(r.risky) == 0 {
		return r.Function, nil
	}
	g, live := graph.New(), r.Live()
	moved := make([]*graph.Node, len(r.Graph.Nodes()))
	all := func(nodes []*graph.Node) []*graph.Node {
		return idioms.Map(nodes, func(n *graph.Node) *graph.Node { return moved[n.ID()] })
	}
	for _, n := range r.Graph.Parameters() {
		moved[n.ID()] = g.Clone(n)
	}
	var checks []*graph.Node
	for _, n := range live {
		switch {
		case r.risky[n]:
			y, check := fast(n, all(n.Args))
			moved[n.ID()], checks = y, append(checks, check)
		case moved[n.ID()] == nil && !r.after[n.ID()]:
			moved[n.ID()] = g.Clone(n, all(n.Args)...)
		}
	}
	exits := r.exits(live)
	safe, leaves := extract(exits)
	for i, result := range orElse(allFinite(checks), all(exits), later(safe), all(leaves)) {
		moved[exits[i].ID()] = result
	}
	for _, n := range live {
		if r.after[n.ID()] {
			moved[n.ID()] = g.Clone(n, all(n.Args)...)
		}
	}
	f := graph.Function{Graph: g, Outputs: all(r.Outputs)}
	return f, f.Err()
}

func allFinite(vectors []*graph.Node) *graph.Node {
	sums := idioms.Map(vectors, func(x *graph.Node) *graph.Node { return graph.Reduce(graph.OpAdd, x, 0) })
	sum := sums[0]
	for _, next := range sums[1:] {
		sum = graph.Add(sum, next)
	}
	return graph.Apply(graph.OpEqual, graph.Sub(sum, sum), graph.ScalarLike(sum, 0))
}

// orElse returns results, in place, if they are right, and else those of a routine.
func orElse(right *graph.Node, results []*graph.Node, routine graph.Routine, args []*graph.Node) []*graph.Node {
	operands, count := slices.Concat(results, args), len(results)
	keep := graph.NewFunction(operands, func(p []*graph.Node) []*graph.Node { return p[:count] })
	redo := graph.NewFunction(operands, func(p []*graph.Node) []*graph.Node { return p[0].Graph().Invoke(routine, p[count:]...) })
	return graph.If(right, keep, redo, operands...)
}
