package fuse

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
)

// This file is what fusion tells people of its decisions. Each reason follows the name of a node.

// A Listener hears why a group computes a node.
type Listener func(n *graph.Node, g *plan.Group, reason string)

