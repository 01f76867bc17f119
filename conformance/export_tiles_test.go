package conformance

import "github.com/kiln/kiln/graphcompiler/graph"

// Multiplies reports whether the case has a matrix product.
func (c Case) Multiplies() (found bool) {
	visit(c.record().graph, func(n *graph.Node) { found = found || n.Kind == graph.KindDot })
	return found
}
