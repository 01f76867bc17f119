package conformance

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// pending reports whether an op needs a kernel that does not exist yet.
func pending(op graph.Op, t layouts.DType) bool {
	return op == graph.OpRem || op == graph.OpAtan2 || t.Is(layouts.Complex) && (op == graph.OpLog || op == graph.OpLog1p || op == graph.OpPow)
}
