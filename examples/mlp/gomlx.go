package main

import (
	"github.com/gomlx/compute"
	_ "github.com/gomlx/compute/gobackend" // registers "go"
	_ "github.com/gomlx/gomlx/core/autodiff"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/gomlx/gomlx/ml/layers/activation"
	"github.com/gomlx/gomlx/ml/model"
	"github.com/gomlx/gomlx/ml/nn"
	"github.com/gomlx/gomlx/ml/train/loss"
	"github.com/gomlx/gomlx/ml/train/optimizer"

	_ "github.com/kiln/kiln/adapters/gomlx" // registers "kiln"
)

// The backend's name is all that differs between the two.
var gomlxEngines = []engine{
	{"gomlx", "kiln", gomlxOn("kiln")},
	{"gomlx", "Go backend", gomlxOn("go")},
}

type gomlxModel struct{ trainer, predictor *model.Exec }

func gomlxOn(backendName string) func([]layer) (classifier, error) {
	return func(layers []layer) (classifier, error) {
		backend, err := compute.NewWithConfig(backendName)
		if err != nil {
			return nil, err
		}
		store := model.NewStore()
		forward := gomlxLayers(store.RootScope(), layers)
		adam := optimizer.Adam().Done()

		trainer, err := model.NewExec(backend, store, func(scope *model.Scope, images, targets, rate *graph.Node) {
			optimizer.LearningRateVar(scope, rate.DType(), firstRate).SetNodeValue(rate)
			cost := loss.CategoricalCrossEntropyLogits([]*graph.Node{targets}, []*graph.Node{forward(images)})
			adam.UpdateGraph(scope, cost.Graph(), cost)
		})
		if err != nil {
			return nil, err
		}
		predictor, err := model.NewExec(backend, store, func(_ *model.Scope, images *graph.Node) *graph.Node {
			return forward(images)
		})
		return gomlxModel{trainer, predictor}, err
	}
}

// gomlxLayers makes the variables, and returns the function from images to logits.
func gomlxLayers(scope *model.Scope, layers []layer) func(*graph.Node) *graph.Node {
	var weights, biases []*model.Variable
	for i, l := range layers {
		scope := scope.In("layer%d", i)
		weights = append(weights, scope.VariableWithValue("weights", tensors.FromFlatDataAndDimensions(l.weights, l.dims()...)))
		biases = append(biases, scope.VariableWithValue("bias", l.bias))
	}
	return func(x *graph.Node) *graph.Node {
		for i, l := range layers {
			if i > 0 {
				x = activation.Relu(x)
			}
			w, b := weights[i].NodeValue(x), biases[i].NodeValue(x)
			if l.side == 0 {
				x = nn.Dense(graph.Reshape(x, batchSize, l.inputs), w, b, compute.DenseLayoutInputOutputs)
				continue
			}
			// GoMLX has the channels last, and the layers have them first.
			x = graph.TransposeAllAxes(graph.Reshape(x, batchSize, l.inputs, l.side, l.side), 0, 2, 3, 1)
			x = graph.Add(graph.Convolve(x, graph.TransposeAllAxes(w, 2, 3, 1, 0)).PadSame().Done(), graph.ExpandLeftToRank(b, 4))
			x = graph.TransposeAllAxes(graph.MaxPool(x).Window(2).Done(), 0, 3, 1, 2)
		}
		return x
	}
}

func (m gomlxModel) learn(images, targets []float32, rate float32) error {
	x, y := batchTensor(images), batchTensor(targets)
	defer x.MustFinalizeAll()
	defer y.MustFinalizeAll()
	_, err := m.trainer.Call(x, y, rate)
	return err
}

func (m gomlxModel) scores(images []float32) ([]float32, error) {
	x := batchTensor(images)
	defer x.MustFinalizeAll()
	logits, err := m.predictor.Call1(x)
	if err != nil {
		return nil, err
	}
	defer logits.MustFinalizeAll()
	return tensors.CopyFlatData[float32](logits)
}

func batchTensor(flat []float32) *tensors.Tensor {
	return tensors.FromFlatDataAndDimensions(flat, batchSize, len(flat)/batchSize)
}
