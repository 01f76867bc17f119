package fuse

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/layouts"
)

// productSpace returns the axes that a dot starts with, and their roles.
func productSpace(n *graph.Node) ([]int, []role) {
	depth, roles := n.Args[0].Shape.Dims[2], []role{batchRole, rowRole, columnRole, depthRole}
	if n.Group() == 0 {
		return append(slices.Clone(n.Shape.Dims), depth/n.Words.Depths()), roles
	}
	return append(slices.Clone(n.Shape.Dims), depth/n.Group(), n.Group()/n.Words.Depths()), append(roles, depthRole)
}

// groups returns the factors of a dot in groups.
func (r *resolver) groups(n *graph.Node) *plan.Groups {
	g := &plan.Groups{Size: n.Group() / n.Words.Depths()}
	defer func(roles []role) { r.roles = roles }(r.roles)
	r.roles = slices.Clone(r.roles)
	for a := len(r.roles) - 1; layouts.Product(r.loop.Space[a+1:]) < g.Size; a-- {
		r.roles[a] = inGroupRole
	}
	for i, pair := range g.Factors() {
		pair[0] = r.term(n.Args[2+2*i], r.walk(batchRole, rowRole, depthRole))
		pair[1] = r.term(n.Args[3+2*i], r.walk(batchRole, depthRole, columnRole))
	}
	return g
}
