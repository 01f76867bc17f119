package gomlx

import (
	"errors"
	"slices"

	"github.com/gomlx/compute"

	"github.com/kiln/kiln/graphcompiler/graph"
)

// applyClosure records an op that calls a closure. The closure's graph takes its
// own parameters and then the captured nodes.
func (f *function) applyClosure(op compute.OpType, given compute.Function, infer shapeRules,
	build func(closure graph.Function, x, captured []*graph.Node) []*graph.Node, operands ...value,
) ([]value, error) {
	closure, _ := given.(*function)
	if closure == nil || closure.parent != f || closure.outputs == nil {
		return nil, failed(op, errors.New("the closure does not belong to this function, or has not returned"))
	}
	count := len(operands)
	operands = slices.Clone(operands)
	for _, t := range closure.captured {
		operands = append(operands, t)
	}
	return f.record(&step{call: op, build: func(_ *replay, x []*graph.Node) []*graph.Node {
		r := newReplay()
		for _, t := range closure.parameters {
			r.nodes[t] = r.graph.Parameter("", carrier(t.shape))
		}
		for i, t := range closure.captured {
			r.nodes[t] = r.graph.Parameter("", x[count+i].Shape)
		}
		if err := r.run(closure.steps); err != nil {
			return []*graph.Node{graph.Errorf("closure", nil, "%w", err)}
		}
		return build(graph.Function{Graph: r.graph, Outputs: r.all(closure.outputs)}, x[:count], x[count:])
	}}, infer.first(count), operands)
}
