package gomlx

import (
	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/graphcompiler/graph"
)

func init() { supports(compute.OpTypeOptimizationBarrier, compute.OpTypeSchedulingBarrier) }

func same(x []shapes.Shape) ([]shapes.Shape, error) { return x, nil }

func (f *function) OptimizationBarrier(operands ...value) ([]value, error) {
	return f.applyMany(compute.OpTypeOptimizationBarrier, same, func(x []*graph.Node) []*graph.Node {
		results := make([]*graph.Node, len(x))
		for i := range x {
			if i == 0 {
				results[i] = graph.Barrier(x[0], x[1:]...)
			} else { // waiting for the first waits for them all
				results[i] = graph.Barrier(x[i], results[0])
			}
		}
		return results
	}, operands...)
}

func (f *function) SchedulingBarrier(operand value, dependencies ...value) (value, error) {
	return f.apply(compute.OpTypeSchedulingBarrier, likeFirst, func(x []*graph.Node) *graph.Node { return graph.Barrier(x[0], x[1:]...) },
		append([]value{operand}, dependencies...)...)
}
