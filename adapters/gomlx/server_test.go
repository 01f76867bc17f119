package gomlx_test

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"

	"github.com/kiln/kiln/adapters/gomlx"
	"github.com/kiln/kiln/backend"
)

// layer multiplies by a donated constant of ones.
func layer(size int) definition {
	return func(f compute.Function, x values) values {
		weights := must(f.Constant(slices.Repeat([]float32{1}, size*size), size, size))
		rows := must(f.DynamicBroadcastInDim(x[0], []int{0}, dimension{Name: "n"}, dimension{Static: size}))
		product := must(f.DotGeneral(must(f.Abs(rows)), []int{1}, nil, weights, []int{0}, nil, compute.DotGeneralConfig{}))
		return values{must(f.ReduceMax(product))}
	}
}

// hugot finalises the inputs of a call whose context has ended, while that call runs.
func TestEverythingMayBeFinalizedDuringCalls(t *testing.T) {
	const size = 128
	for _, options := range []string{"", "spill=on", "weights=bf16"} {
		b := must(compute.NewWithConfig("kiln:" + options))
		e := programOf(b, layer(size), floats("n"))
		var callers, warm sync.WaitGroup
		warm.Add(8)
		for caller := range 8 {
			callers.Go(func() {
				for call := 0; ; call++ {
					if call == 20 {
						warm.Done()
					}
					var outputs []compute.Buffer
					input, err := b.BufferFromFlatData(0, slices.Repeat([]float32{2}, 1+caller%3), shapes.Make(dtypes.Float32, 1+caller%3))
					if err == nil {
						callers.Go(func() { _ = input.Finalize() })
						outputs, err = e.Execute([]compute.Buffer{input}, []bool{call%2 == 0}, 0)
					}
					if err != nil {
						wantError(t, err, "finalized")
					} else if got, err := outputs[0].Data(); err == nil {
						wantEqual(t, got, []float32{2 * size})
					}
					if runtime.Gosched(); b.IsFinalized() {
						return
					}
				}
			})
		}
		warm.Wait()
		e.Finalize()
		runtime.GC()
		b.Finalize()
		callers.Wait()
	}
}

func TestWhatDoesNotFitIsRefused(t *testing.T) {
	b := must(compute.NewWithConfig("kiln:memory=2GiB"))
	refused := func(err error, size string) {
		t.Helper()
		if wantError(t, err, size, "memory option"); !errors.Is(err, backend.ErrOutOfMemory) {
			t.Errorf("%v does not wrap ErrOutOfMemory", err)
		}
	}
	_, _, err := b.NewSharedBuffer(0, shapes.Make(dtypes.Float32, 1<<30))
	refused(err, "4 GiB")
	e := programOf(b, func(f compute.Function, x values) values { return values{countUp(f, "n", x[0])} }, intScalar)
	refused(errorOf(b, e, int64(1<<30)), "4 GiB")
	wantEqual(t, resultsOf(b, e, int64(2)), []any{[]float32{0, 1}})
}

func TestNewShapesForceNoCollectionsAndFinalizeFreesTheWeights(t *testing.T) {
	const size, kept = 4096, 3
	forced := func() uint32 {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return stats.NumForcedGC
	}
	b := must(compute.NewWithConfig(fmt.Sprint("kiln:weights=bf16,executables=", kept)))
	e, before := programOf(b, layer(size), floats("n")), uint32(0)
	for n := 1; n <= 10; n++ {
		if wantEqual(t, resultsOf(b, e, slices.Repeat([]float32{1}, n)), []any{float32(size)}); n == 2 {
			before = forced()
		}
	}
	if extra := forced() - before; extra > 2 { // an earlier test's Finalize may have asked for two
		t.Errorf("8 new shapes forced %d collections", extra)
	}
	wantEqual(t, gomlx.Specialisations(e), []int{kept})

	held := backend.ReadUsage().WeightBytes
	e.Finalize()
	for deadline := time.Now().Add(time.Minute); backend.ReadUsage().WeightBytes > held-2*size*size; runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatalf("usage is still %v", backend.ReadUsage())
		}
	}
	runtime.KeepAlive(e)
}
