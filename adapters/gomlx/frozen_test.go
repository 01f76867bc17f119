package gomlx_test

import (
	"slices"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/gomlx/gomlx/ml/model"
)

func TestFrozenAppliesOnlyToVariables(t *testing.T) {
	const size = 64
	matrix := func(x float32) *tensors.Tensor {
		return tensors.FromFlatDataAndDimensions(slices.Repeat([]float32{x}, size*size), size, size)
	}
	refill := func(matrix *tensors.Tensor, x float32) {
		tensors.MustMutableFlatData(matrix, func(flat []float32) { copy(flat, slices.Repeat([]float32{x}, len(flat))) })
	}
	b, store := must(compute.NewWithConfig("kiln:frozen")), model.NewStore()
	weights, left, right := store.RootScope().VariableWithValue("weights", matrix(1)), matrix(1), matrix(1)
	exec := model.MustNewExec(b, store, func(_ *model.Scope, left, right *node) []*node {
		return []*node{graph.ReduceAllMax(graph.MatMul(left, weights.NodeValue(left))), graph.ReduceAllMax(graph.MatMul(left, right))}
	})
	wantFactors := func(weight, input float32) {
		t.Helper()
		results := exec.MustCall(left, right)
		wantEqual(t, []any{results[0].Value(), results[1].Value()}, []any{weight * size, input * size})
	}
	wantFactors(1, 1)
	refill(right, 2)
	wantFactors(1, 2)
	if err := weights.SetValue(matrix(3)); err != nil {
		t.Fatal(err)
	}
	wantFactors(3, 2)
	refill(weights.MustValue(), 4) // breaks the promise, which shows that the packed copy is in use
	wantFactors(3, 2)
}
