package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
)

func isWhile(n *graph.Node) bool { return n.Kind == graph.KindWhile }

// hoistInvariants computes before a While whatever its body would compute alike each time, and
// passes that in. What depends only on constants and frozen parameters is left for the body to fold.
func hoistInvariants(p graph.Function) (graph.Function, error) {
	return rebuild(p, func(g *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node {
		if !isWhile(n) {
			return nil
		}
		body := n.Callee.Bodies[0]
		hoisted := invariants(body, args)
		if len(hoisted) == 0 {
			return nil
		}
		args = append(args, g.Call(graph.Function{Graph: body.Graph, Outputs: hoisted}, args...)...)
		shorter := graph.NewFunction(args, func(parameters []*graph.Node) []*graph.Node {
			inner, copies := parameters[0].Graph(), map[*graph.Node]*graph.Node{}
			for i, x := range slices.Concat(body.Graph.Parameters(), hoisted) {
				copies[x] = parameters[i]
			}
			copyOf := func(x *graph.Node) *graph.Node { return copies[x] }
			for _, x := range body.Live() {
				if copies[x] == nil {
					copies[x] = inner.Clone(x, idioms.Map(x.Args, copyOf)...)
				}
			}
			return idioms.Map(body.Outputs, copyOf)
		})
		call := *n
		call.Callee = &graph.Callee{Results: n.Callee.Results, Bodies: []graph.Function{shorter}}
		return g.Clone(&call, args...)
	})
}

// invariants returns the nodes of a While's body that are the same each time, have readers that are not,
// and are worth storing: they come from a dot or a reduction, or take no more memory than their sources.
func invariants(body graph.Function, operands []*graph.Node) (hoisted []*graph.Node) {
	varies, costly, sources := map[*graph.Node]bool{}, map[*graph.Node]bool{}, map[*graph.Node]int{} // in bytes that may change between runs
	for i, x := range body.Graph.Parameters() {
		if varies[x] = i < len(body.Outputs); (Leaf{Node: Source(operands[i])}).changes() {
			sources[x] = x.Shape.Bytes()
		}
	}
	for _, n := range body.Live() {
		if n.Kind == graph.KindParameter {
			continue
		}
		varies[n], costly[n] = n.Callee != nil, n.Kind == graph.KindDot || n.Kind == graph.KindReduce || n.Kind == graph.KindScan
		for _, arg := range n.Args {
			varies[n], costly[n], sources[n] = varies[n] || varies[arg], costly[n] || costly[arg], max(sources[n], sources[arg])
		}
		for i, arg := range n.Args {
			x := Source(arg)
			if i == 1 && transposesWeights(n) {
				x = arg
			}
			worth := sources[x] > 0 && x.Kind != graph.KindParameter && (costly[x] || x.Shape.Bytes() <= sources[x])
			if varies[n] && !varies[x] && worth && !slices.Contains(hoisted, x) {
				hoisted = append(hoisted, x)
			}
		}
	}
	return hoisted
}
