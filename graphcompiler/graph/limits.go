package graph

import "fmt"

// Limits on a graph. Those on a shape are layouts.MaxRank and layouts.MaxElements.
const (
	// MaxNodes counts the nodes of a body once for each While or If that runs it.
	MaxNodes = 1 << 22
	// MaxNesting is how deep bodies may lie inside each other.
	MaxNesting = 64
)

// admit counts a new node and its bodies, unless that would take the graph past a limit.
func (g *Graph) admit(n *Node) error {
	size, depth := g.size+1, g.depth
	if n.Callee != nil {
		for _, body := range n.Callee.Bodies {
			size, depth = size+body.Graph.size, max(depth, body.Graph.depth+1)
		}
	}
	switch {
	case size > MaxNodes:
		return fmt.Errorf("the graph is over the limit of %d nodes", MaxNodes)
	case depth > MaxNesting:
		return fmt.Errorf("loops and branches are nested over the limit of %d deep", MaxNesting)
	}
	g.size, g.depth = size, depth
	return nil
}
