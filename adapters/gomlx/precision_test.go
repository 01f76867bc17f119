package gomlx_test

import (
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/gomlx/gomlx/ml/model"
)

// nearlyOne is 1 in bf16.
const nearlyOne = 1 + 1.0/1024

func matrixOf(x float32, rows, columns int) *tensors.Tensor {
	return tensors.FromFlatDataAndDimensions(slices.Repeat([]float32{x}, rows*columns), rows, columns)
}

// largestProduct returns an Exec of a square variable, which it also returns.
func largestProduct(config string, size int) (*model.Exec, *model.Variable) {
	store := model.NewStore()
	weights := store.RootScope().VariableWithValue("weights", matrixOf(nearlyOne, size, size))
	return model.MustNewExec(must(compute.NewWithConfig(config)), store, func(_ *model.Scope, x *node) *node {
		return graph.ReduceAllMax(graph.MatMul(x, weights.NodeValue(x)))
	}), weights
}

func TestPlainVariablesAreCompressedAndNeverStale(t *testing.T) {
	const size = 64
	exec, weights := largestProduct("kiln:weights=bf16", size)
	x := matrixOf(1, 1, size)
	wantEqual(t, exec.MustCall(x)[0].Value(), float32(size))
	tensors.MustMutableFlatData(weights.MustValue(), func(flat []float32) { flat[0] = 2 * nearlyOne })
	wantEqual(t, exec.MustCall(x)[0].Value(), float32(size+1))
	if err := weights.SetValue(matrixOf(float32(math.NaN()), size, size)); err != nil {
		t.Fatal(err)
	}
	wantError(t, second(exec.Call(x)), "/weights", "NaN")
}

func TestDonatedWeightsLeaveTheHeap(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("nothing is spilled")
	}
	const size = 1024
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	folder := t.TempDir()
	for _, c := range []struct {
		config, folder string
		leaves         bool
	}{{"kiln:weights=bf16", folder, true}, {"kiln:weights=bf16,spill=off", folder, false}, {"kiln:weights=bf16", filepath.Join(folder, "missing"), false}} {
		t.Setenv("TMPDIR", c.folder)
		before := heap()
		exec, _ := largestProduct(c.config, size)
		exec.DonateStore()
		for _, rows := range []int{1, 20} {
			wantEqual(t, exec.MustCall(matrixOf(1, rows, size))[0].Value(), float32(size))
		}
		if held := heap() - before; held < size*size != c.leaves {
			t.Errorf("%+v: the heap has grown by %d bytes", c, held)
		}
		wantEqual(t, len(must(os.ReadDir(folder))), 0)
		exec.Finalize()
	}
}

func TestQuantisationsThatDoNotFitAreErrors(t *testing.T) {
	f := newKiln().Builder(t.Name()).Main()
	given := func(t dtypes.DType, dims ...int) compute.Value {
		return must(f.Parameter("", shapes.Make(t, dims...), nil))
	}
	x, codes, scales := given(dtypes.Float32, 2, 64), given(dtypes.Uint8, 8, 64), given(dtypes.Float32, 8, 2)
	for words, q := range map[string]compute.Quantization{
		"Scale shape":       {Scheme: compute.QuantLinear, BlockAxis: 1, BlockSize: 32, Scale: given(dtypes.Float32, 2, 8)},
		"ZeroPoint shape":   {Scheme: compute.QuantLinear, BlockAxis: 1, BlockSize: 32, Scale: scales, ZeroPoint: given(dtypes.Uint8, 3, 5)},
		"BlockSize=16":      {Scheme: compute.QuantLinear, BlockAxis: 1, BlockSize: 16, Scale: scales},
		"divisible by Q8_0": {Scheme: compute.QuantGGML, GGMLType: compute.GGMLQ8_0},
	} {
		config := compute.FusedQuantizedDenseConfig{WeightQuantization: &q, WeightLayout: compute.DenseLayoutOutputsInput}
		wantError(t, second(f.FusedQuantizedDense(x, codes, nil, config)), "FusedQuantizedDense", words)
	}
}
