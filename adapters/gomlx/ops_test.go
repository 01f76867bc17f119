package gomlx_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/compute/support/testutil"
	"github.com/gomlx/gomlx/core/autodiff"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/gomlx/gomlx/ml/layers/activation"
	"github.com/gomlx/gomlx/ml/nn"
	"github.com/gomlx/gomlx/ml/train/loss"
	"github.com/gomlx/gomlx/ml/train/metric"
)

type node = graph.Node

// normal returns the same random matrix for the same sizes.
func normal(rows, columns int) [][]float32 {
	random := rand.New(rand.NewPCG(uint64(rows), uint64(columns)))
	matrix := make([][]float32, rows)
	for i := range matrix {
		for range columns {
			matrix[i] = append(matrix[i], float32(random.NormFloat64()))
		}
	}
	return matrix
}

// wantClose allows for the rounding of a few dozen float32 operations on values near 1.
func wantClose(t *testing.T, got, want []*tensors.Tensor) {
	t.Helper()
	wantEqual(t, len(got), len(want))
	for i := range want {
		if !want[i].Shape().DType.IsFloat() {
			wantEqual(t, got[i].Value(), want[i].Value())
		} else if ok, diff := testutil.IsInDelta(want[i].Value(), got[i].Value(), 1e-5); !ok {
			t.Errorf("result %d: -want +got:\n%s", i, diff)
		}
	}
}

// wantAsGoBackend runs each function of a 6×10 matrix on kiln and on GoMLX's Go backend.
func wantAsGoBackend(t *testing.T, cases map[string]func(x *node) []*node) {
	onEveryISA(t, func(t *testing.T, b compute.Backend) {
		for name, build := range cases {
			t.Run(name, func(t *testing.T) {
				got, err := graph.CallOnceN(b, build, normal(6, 10))
				if err != nil {
					t.Fatal(err)
				}
				wantClose(t, got, must(graph.CallOnceN(goBackend, build, normal(6, 10))))
			})
		}
	})
}

// withGradient returns f(x), and the gradient of a sum that weighs each element differently.
func withGradient(f func(x *node) *node) func(x *node) []*node {
	return func(x *node) []*node {
		y := f(x)
		weights := graph.Cos(graph.IotaFull(x.Graph(), y.Shape()))
		return append(autodiff.Gradient(graph.ReduceAllSum(graph.Mul(y, weights)), x), y)
	}
}

func TestLayersAndGradients(t *testing.T) {
	cases := map[string]func(*node) []*node{
		"softmax":     withGradient(func(x *node) *node { return graph.Softmax(graph.AddScalar(x, 100)) }),
		"log softmax": withGradient(func(x *node) *node { return graph.LogSoftmax(x, 0) }),
		"masked softmax": withGradient(func(x *node) *node {
			return graph.MaskedSoftmax(x, graph.GreaterThan(x, graph.ZerosLike(x)))
		}),
		"layer norm": withGradient(func(x *node) *node { return nn.LayerNorm(x, []int{1}, 1e-5, nil, nil, nil) }),
		"rms norm":   withGradient(func(x *node) *node { return nn.RMSNorm(x, nil, []int{-1}, 1e-5, 0, dtypes.Float64) }),
		"dense of rank 3": withGradient(func(x *node) *node {
			return nn.Dense(graph.Reshape(x, 2, 3, 10), graph.DivScalar(x, 4), nil, compute.DenseLayoutOutputsInput, activation.TypeTanh)
		}),
		"views": withGradient(func(x *node) *node {
			part := graph.Slice(graph.Reverse(x, 0), graph.AxisRange(1, 5), graph.AxisRange().Stride(3))
			return graph.Concatenate([]*node{part, graph.Transpose(part, 0, 1)}, 1)
		}),
	}
	for _, kind := range activation.TypeValues() {
		cases[kind.String()] = withGradient(func(x *node) *node { return activation.Apply(kind, x) })
	}
	wantAsGoBackend(t, cases)
}

func classes(x *node) *node {
	return graph.Const(x.Graph(), [][]int32{{3}, {0}, {9}, {3}, {0}, {9}})
}

func TestLossesAndMetrics(t *testing.T) {
	type measure = func(labels, predictions []*node) *node
	identity := func(x *node) *node { return x }
	oneHot := func(x *node) *node { return graph.OneHot(graph.Reshape(classes(x), 6), 10, dtypes.Float32) }
	of := func(m measure, labels, predict func(*node) *node) func(*node) []*node {
		return withGradient(func(x *node) *node { return m([]*node{labels(x)}, []*node{predict(x)}) })
	}
	triplet := func(strategy loss.TripletMiningStrategy) measure {
		return func(labels, predictions []*node) *node {
			return loss.TripletLoss(labels, predictions, strategy, 1, loss.PairwiseDistanceMetricL2)
		}
	}
	wantAsGoBackend(t, map[string]func(*node) []*node{
		"squared":        of(loss.MeanSquaredError, oneHot, identity),
		"absolute":       of(loss.MeanAbsoluteError, oneHot, identity),
		"huber":          of(loss.MakeHuberLoss(1), oneHot, identity),
		"adaptive power": of(loss.MakeAdaptivePowerLoss(2, 1, 1, 1), oneHot, identity),
		"euclidean":      of(loss.EuclideanDistance, oneHot, identity),
		"binary":         of(loss.BinaryCrossentropy, oneHot, graph.Sigmoid),
		"binary logits":  of(loss.BinaryCrossentropyLogits, oneHot, identity),
		"categorical": func(x *node) []*node { // GoMLX cannot differentiate this one
			return []*node{loss.CategoricalCrossEntropy([]*node{oneHot(x)}, []*node{graph.Softmax(x)})}
		},
		"categorical logits": of(loss.CategoricalCrossEntropyLogits, oneHot, identity),
		"sparse logits":      of(loss.SparseCategoricalCrossEntropyLogits, classes, identity),
		"all triplets":       of(triplet(loss.TripletMiningStrategyAll), classes, identity),
		"hard triplets":      of(triplet(loss.TripletMiningStrategyHard), classes, identity),
		"semi-hard triplets": of(triplet(loss.TripletMiningStrategySemiHard), classes, identity),
		"accuracies": func(x *node) []*node {
			return []*node{
				metric.SparseCategoricalAccuracyGraph(nil, []*node{classes(x)}, []*node{graph.Add(x, oneHot(x))}),
				metric.BinaryAccuracyGraph(nil, []*node{oneHot(x)}, []*node{graph.Sigmoid(x)}),
				metric.BinaryLogitsAccuracyGraph(nil, []*node{oneHot(x)}, []*node{x}),
			}
		},
	})
}

func TestIntegersAndIndices(t *testing.T) {
	cases := map[string]func(*node) []*node{
		"bits": func(x *node) []*node {
			a := graph.Bitcast(x, dtypes.Int32)
			b := graph.Reverse(a, 0)
			return []*node{graph.BitwiseAnd(a, b), graph.BitwiseOr(a, b), graph.BitwiseXor(a, b), graph.BitCount(a), graph.Clz(a)}
		},
		"iota, broadcast, where and concatenate": func(x *node) []*node {
			rows := graph.Iota(x.Graph(), shapes.Make(dtypes.Int64, 6, 10), 0)
			labels := graph.BroadcastToDims(graph.ConvertDType(classes(x), dtypes.Int64), 6, 10)
			return []*node{graph.Concatenate([]*node{rows, graph.Where(graph.LessThan(x, graph.ZerosLike(x)), rows, labels), labels}, 0)}
		},
		"gather": func(x *node) []*node {
			pairs := graph.Const(x.Graph(), [][]int64{{5, 9}, {-1, 2}, {1 << 40, 4}})
			return []*node{
				graph.Gather(x, classes(x)),
				graph.Gather(graph.GreaterThan(x, graph.ZerosLike(x)), classes(x)),
				graph.Gather(x, pairs),
				graph.GatherAxis(x, graph.Reshape(classes(x), 2, 3), 1),
				graph.GatherSlices(x, []int{0, 1}, pairs, []int{2, 3}, false),
			}
		},
	}
	for _, algorithm := range []compute.RNGAlgorithm{compute.RNGDefault, compute.RNGThreeFry, compute.RNGSplitMix64} {
		cases[algorithm.String()] = func(x *node) []*node {
			state := graph.RNGStateFromSeedForGraph(x.Graph(), algorithm, 7)
			state, gaussian := graph.RandomNormal(algorithm, state, x.Shape())
			state, uniform := graph.RandomUniform(algorithm, state, shapes.Make(dtypes.Float64, 7))
			state, integers := graph.RandomIntN(algorithm, state, 100, shapes.Make(dtypes.Int32, 5))
			return []*node{state, gaussian, uniform, integers}
		}
	}
	wantAsGoBackend(t, cases)
}

func TestTotalOrder(t *testing.T) {
	ascending := []float64{-math.NaN(), math.Inf(-1), -2, -1, math.Copysign(0, -1), 0, 1, math.Inf(1), math.NaN()}
	comparisons := []struct {
		op    func(compute.Function, compute.Value, compute.Value) (compute.Value, error)
		holds func(i, j int) bool
	}{
		{compute.Function.EqualTotalOrder, func(i, j int) bool { return i == j }},
		{compute.Function.NotEqualTotalOrder, func(i, j int) bool { return i != j }},
		{compute.Function.LessThanTotalOrder, func(i, j int) bool { return i < j }},
		{compute.Function.LessOrEqualTotalOrder, func(i, j int) bool { return i <= j }},
		{compute.Function.GreaterThanTotalOrder, func(i, j int) bool { return i > j }},
		{compute.Function.GreaterOrEqualTotalOrder, func(i, j int) bool { return i >= j }},
	}
	onEveryISA(t, func(t *testing.T, b compute.Backend) {
		for _, c := range comparisons {
			want := make([][]bool, len(ascending))
			for i := range want {
				for j := range ascending {
					want[i] = append(want[i], c.holds(i, j))
				}
			}
			wantEqual(t, must(testutil.Exec1(b, []any{ascending}, func(f compute.Function, x []compute.Value) (compute.Value, error) {
				return c.op(f, must(f.Reshape(x[0], len(ascending), 1)), must(f.Reshape(x[0], 1, len(ascending))))
			})), want)
		}
	})
}
