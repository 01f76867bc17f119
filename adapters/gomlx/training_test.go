package gomlx_test

import (
	"math/rand"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/gomlx/gomlx/ml/dataset"
	"github.com/gomlx/gomlx/ml/layers"
	"github.com/gomlx/gomlx/ml/layers/activation"
	"github.com/gomlx/gomlx/ml/layers/fnn"
	"github.com/gomlx/gomlx/ml/layers/norm"
	"github.com/gomlx/gomlx/ml/layers/regularizer"
	"github.com/gomlx/gomlx/ml/model"
	"github.com/gomlx/gomlx/ml/model/checkpoint"
	"github.com/gomlx/gomlx/ml/train"
	"github.com/gomlx/gomlx/ml/train/loss"
	"github.com/gomlx/gomlx/ml/train/metric"
	"github.com/gomlx/gomlx/ml/train/optimizer"
)

type modelFunc = func(*model.Scope, *node) *node

// quadrants is a data set that no linear model fits: the class is whether two signs agree.
func quadrants(b compute.Backend) *dataset.InMemoryDataset {
	points := normal(256, 2)
	labels := make([][]int32, len(points))
	for i, p := range points {
		labels[i] = []int32{0}
		if p[0]*p[1] > 0 {
			labels[i][0] = 1
		}
	}
	return must(dataset.InMemoryFromData(b, "quadrants", []any{points}, []any{labels})).WithRand(rand.New(rand.NewSource(1)))
}

func classifier(normalization string) modelFunc {
	return func(scope *model.Scope, x *node) *node {
		return fnn.New(scope, x, 2).NumHiddenLayers(2, 24).Activation(activation.TypeSwish).Normalization(normalization).
			Residual(true).Dropout(0.05).Regularizer(regularizer.L2(1e-5)).Done()
	}
}

func seededStore() *model.Store {
	store := model.NewStore()
	if err := store.SetRNGStateFromSeed(42); err != nil {
		panic(err)
	}
	return store
}

// fit trains a new model, and returns its store and then its loss and accuracy.
func fit(b compute.Backend, forward modelFunc, method optimizer.Interface, steps int) (*model.Store, []*tensors.Tensor) {
	store := seededStore()
	trainer := train.NewTrainer(b, store, forward, loss.SparseCategoricalCrossEntropyLogits, method,
		[]metric.Interface{metric.NewMovingAverageSparseCategoricalAccuracy("recent accuracy", "~acc", 0.1)},
		[]metric.Interface{metric.NewSparseCategoricalAccuracy("accuracy", "acc")})
	must(train.NewLoop(trainer).RunSteps(quadrants(b).Shuffle().BatchSize(32, true).Infinite(true), steps))
	return store, must(trainer.Eval(quadrants(b).BatchSize(128, false)))
}

func TestTrainerLearns(t *testing.T) {
	onEveryISA(t, func(t *testing.T, b compute.Backend) {
		for normalization, method := range map[string]optimizer.Interface{
			layers.NormalizationBatchNorm: optimizer.Adam().LearningRate(0.01).Done(),
			layers.NormalizationLayerNorm: optimizer.StochasticGradientDescent().WithDecay(false).WithLearningRate(0.1).Done(),
		} {
			_, metrics := fit(b, classifier(normalization), method, 300)
			if accuracy := tensors.ToScalar[float32](metrics[len(metrics)-1]); !(accuracy > 0.9) {
				t.Errorf("with %s norm, the accuracy is %v", normalization, accuracy)
			}
		}
	})
}

// A seed gives both backends the same initial weights and dropout masks, so they take the same steps.
func TestTrainingFollowsGoBackend(t *testing.T) {
	for name, normalization := range map[string]string{
		"sgd": layers.NormalizationNone, "adamw": layers.NormalizationRMSNorm, "adamax": layers.NormalizationDyT, "rmsprop": layers.NormalizationLayerNorm,
	} {
		t.Run(name, func(t *testing.T) {
			steps := func(b compute.Backend) []*tensors.Tensor {
				_, metrics := fit(b, classifier(normalization), optimizer.ByName(model.NewStore().RootScope(), name), 5)
				return metrics
			}
			want := steps(goBackend)
			onEveryISA(t, func(t *testing.T, b compute.Backend) { wantClose(t, steps(b), want) })
		})
	}
}

// The Go backend has no batch norm ops, so it differentiates the formula.
func TestBatchNormGradient(t *testing.T) {
	want := must(graph.CallOnceN(goBackend, withGradient(func(x *node) *node {
		centred := graph.Sub(x, graph.ReduceAndKeep(x, graph.ReduceMean, 0))
		return graph.Div(centred, graph.Sqrt(graph.AddScalar(graph.ReduceAndKeep(graph.Square(centred), graph.ReduceMean, 0), 1e-3)))
	}), normal(6, 10)))
	onEveryISA(t, func(t *testing.T, b compute.Backend) {
		wantClose(t, must(model.CallOnceN(b, seededStore(), func(scope *model.Scope, x *node) []*node {
			scope.SetTraining(x.Graph(), true)
			return withGradient(func(x *node) *node { return norm.BatchNorm(scope, x, -1).Epsilon(1e-3).Done() })(x)
		}, normal(6, 10))), want)
	})
}

// The checkpoint has the optimiser's moments and the batch norm's averages. With dropout a resumed run differs, on the Go backend too.
func TestTrainingResumesFromACheckpoint(t *testing.T) {
	b, directory := newKiln(), t.TempDir()
	forward := func(scope *model.Scope, x *node) *node {
		return fnn.New(scope, x, 2).NumHiddenLayers(2, 24).Normalization(layers.NormalizationBatchNorm).Done()
	}
	steps := func(store *model.Store, count int) []*tensors.Tensor {
		trainer := train.NewTrainer(b, store, forward, loss.SparseCategoricalCrossEntropyLogits, optimizer.Adam().Done(), nil, nil)
		return must(train.NewLoop(trainer).RunSteps(quadrants(b).BatchSize(256, true).Infinite(true), count))[:1]
	}
	first, resumed := seededStore(), model.NewStore()
	steps(first, 4)
	if err := must(checkpoint.Build(first).Dir(directory).Done()).Save(); err != nil {
		t.Fatal(err)
	}
	must(checkpoint.Build(resumed).Dir(directory).Done())
	wantEqual(t, steps(resumed, 3)[0].Value(), steps(seededStore(), 7)[0].Value())
}

func TestMixedPrecisionLearns(t *testing.T) {
	narrow := func(scope *model.Scope, x *node) *node {
		for i, width := range []int{48, 48, 2} {
			if i > 0 {
				x = activation.Relu(x)
			}
			w := scope.In("layer%d", i).VariableWithShape("weights", shapes.Make(dtypes.Float32, x.Shape().Dim(1), width)).NodeValue(x)
			x = graph.MatMul(graph.ConvertDType(x, dtypes.BFloat16), graph.ConvertDType(w, dtypes.BFloat16))
		}
		return graph.ConvertDType(x, dtypes.Float32)
	}
	_, metrics := fit(newKiln(), narrow, optimizer.Adam().LearningRate(0.01).Done(), 200)
	if accuracy := tensors.ToScalar[float32](metrics[len(metrics)-1]); !(accuracy > 0.9) {
		t.Errorf("the accuracy is %v", accuracy)
	}
}

func TestCheckpointsAndConstantWeights(t *testing.T) {
	forward, directory := classifier(layers.NormalizationLayerNorm), t.TempDir()
	trained, _ := fit(newKiln(), forward, optimizer.Adam().Done(), 3)
	if err := must(checkpoint.Build(trained).Dir(directory).Done()).Save(); err != nil {
		t.Fatal(err)
	}
	load := func(b compute.Backend) *model.Exec {
		store := model.NewStore()
		must(checkpoint.Load(store).Dir(directory).Immediate().Done())
		return model.MustNewExec(b, store, forward)
	}
	peer := load(goBackend)
	onEveryISA(t, func(t *testing.T, b compute.Backend) {
		embedded := load(b)
		embedded.Store().WithVariableAsConst(true)
		for _, exec := range []*model.Exec{load(b), load(b).DonateStore(), embedded} {
			for _, batch := range []int{1, 19, 1} {
				wantClose(t, exec.MustCall(normal(batch, 2)), peer.MustCall(normal(batch, 2)))
			}
			exec.Finalize()
		}
	})
}
