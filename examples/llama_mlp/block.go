package main

import (
	"math"
	"math/rand/v2"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/gomlx/gomlx/ml/layers/activation"
	"github.com/gomlx/gomlx/ml/model"
	"github.com/gomlx/gomlx/ml/nn"
)

const epsilon = 1e-5

// block holds the weights of Llama's MLP. A matrix has a row for each input.
type block struct {
	hidden, intermediate  int
	scale, gate, up, down []float32
}

func randomBlock(hidden, intermediate int) *block {
	return &block{
		hidden: hidden, intermediate: intermediate,
		scale: normal(1, hidden, 1),
		gate:  normal(2, hidden*intermediate, 1/math.Sqrt(float64(hidden))),
		up:    normal(3, hidden*intermediate, 1/math.Sqrt(float64(hidden))),
		down:  normal(4, intermediate*hidden, 1/math.Sqrt(float64(intermediate))),
	}
}

func normal(seed uint64, size int, deviation float64) []float32 {
	random := rand.New(rand.NewPCG(seed, 0))
	values := make([]float32, size)
	for i := range values {
		values[i] = float32(random.NormFloat64() * deviation)
	}
	return values
}

// store returns a GoMLX store with its own copy of the weights.
func (b *block) store() *model.Store {
	store := model.NewStore()
	store.VariableWithValue("/scale", tensors.FromFlatDataAndDimensions(b.scale, b.hidden))
	store.VariableWithValue("/gate", tensors.FromFlatDataAndDimensions(b.gate, b.hidden, b.intermediate))
	store.VariableWithValue("/up", tensors.FromFlatDataAndDimensions(b.up, b.hidden, b.intermediate))
	store.VariableWithValue("/down", tensors.FromFlatDataAndDimensions(b.down, b.intermediate, b.hidden))
	return store
}

// forward is the model. It is ordinary GoMLX, the same for every backend.
func forward(scope *model.Scope, x *graph.Node) *graph.Node {
	weights := func(name string) *graph.Node { return scope.GetVariable(name).NodeValue(x) }
	const layout = compute.DenseLayoutInputOutputs
	normed := nn.RMSNorm(x, weights("scale"), []int{-1}, epsilon, 0, dtypes.Float32)
	gate := nn.Dense(normed, weights("gate"), nil, layout, activation.TypeSilu)
	up := nn.Dense(normed, weights("up"), nil, layout)
	return graph.Add(x, nn.Dense(graph.Mul(gate, up), weights("down"), nil, layout))
}

// exact works out the block for one token in float64.
func (b *block) exact(token []float32) []float64 {
	var squares float64
	for _, x := range token {
		squares += float64(x) * float64(x)
	}
	normed := make([]float64, b.hidden)
	for i, x := range token {
		normed[i] = float64(x) * float64(b.scale[i]) / math.Sqrt(squares/float64(b.hidden)+epsilon)
	}
	gated := product(normed, b.up)
	for i, gate := range product(normed, b.gate) {
		gated[i] *= gate / (1 + math.Exp(-gate))
	}
	result := product(gated, b.down)
	for i, x := range token {
		result[i] += float64(x)
	}
	return result
}

func product(vector []float64, matrix []float32) []float64 {
	sums := make([]float64, len(matrix)/len(vector))
	for row, x := range vector {
		for column, w := range matrix[row*len(sums):][:len(sums)] {
			sums[column] += x * float64(w)
		}
	}
	return sums
}
