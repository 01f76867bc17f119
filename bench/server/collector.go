package main

import (
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"time"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/layouts"
)

func input(g *graph.Graph, dims ...int) *graph.Node {
	return g.Parameter("x", layouts.NewShape(layouts.Float32, dims...))
}

func compile(y *graph.Node) (*backend.Executable, error) {
	return backend.Compile(y.Graph(), []*graph.Node{y}, must(backend.ParseOptions(*options)))
}

// longTasks are graphs whose work is hard to cut up.
var longTasks = map[string]func(g *graph.Graph) *graph.Node{
	"product": func(g *graph.Graph) *graph.Node { return graph.MatMul(input(g, 2048, 2048), input(g, 2048, 2048)) },
	"layers": func(g *graph.Graph) *graph.Node {
		return graph.MatMul(nn.Gelu(graph.MatMul(input(g, 4096, 768), input(g, 768, 768))), input(g, 768, 768))
	},
	"long attention": func(g *graph.Graph) *graph.Node {
		return nn.Attention{}.Apply(input(g, 1, 1, 96, 64), input(g, 1, 1, 1<<18, 64), input(g, 1, 1, 1<<18, 64))
	},
	"decoding attention": func(g *graph.Graph) *graph.Node {
		return nn.Attention{}.Apply(input(g, 1, 4, 1, 128), input(g, 1, 4, 1<<15, 128), input(g, 1, 4, 1<<15, 128))
	},
	"long softmax": func(g *graph.Graph) *graph.Node { return nn.Softmax(input(g, 4, 1<<22), 1) },
	"column sums":  func(g *graph.Graph) *graph.Node { return graph.Reduce(graph.OpAdd, input(g, 1<<14, 2048), 0) },
	"scan":         func(g *graph.Graph) *graph.Node { return graph.Scan(graph.OpAdd, input(g, 1<<24), 0) },
	"one segment": func(g *graph.Graph) *graph.Node {
		offsets := append(make([]int32, 1<<16), 1<<20)
		return graph.ReduceSegments(graph.OpAdd, input(g, 1<<20, 32), graph.Const(g, offsets, len(offsets)))
	},
	"scatter": func(g *graph.Graph) *graph.Node {
		ids := g.Parameter("ids", layouts.NewShape(layouts.Int32, 1<<20))
		return graph.Scatter(graph.OpAdd, input(g, 1<<16, 32), ids, input(g, 1<<20, 32), graph.Rows(1<<16, 32))
	},
}

// collector times how long it takes to stop the world, as a collection does twice, while graphs run.
func collector() {
	fmt.Printf("%-18s %s\n", "plain Go", quantiles(stops(spinners()...)))
	for _, name := range slices.Sorted(maps.Keys(longTasks)) {
		exe := must(compile(longTasks[name](graph.New())))
		var inputs []*backend.Buffer
		for _, shape := range exe.Inputs() {
			b := must(backend.NewBuffer(shape))
			clear(b.Bytes()) // or all of its pages would be one
			inputs = append(inputs, b)
		}
		run := func() { must(exe.Run(inputs...))[0].Release() }
		run()
		fmt.Printf("%-18s %s\n", name, quantiles(stops(run)))
		debug.FreeOSMemory()
	}
}

// stops returns how long the runtime waits for all threads each time that it stops the world, rounded up to its buckets.
func stops(functions ...func()) (waits []time.Duration) {
	histogram := func() *metrics.Float64Histogram {
		sample := []metrics.Sample{{Name: "/sched/pauses/stopping/other:seconds"}}
		metrics.Read(sample)
		return sample[0].Value.Float64Histogram()
	}
	before := histogram()
	during(functions, func() {
		for start := time.Now(); time.Since(start) < *length; time.Sleep(time.Millisecond) {
			runtime.ReadMemStats(new(runtime.MemStats))
		}
	})
	for i, count := range histogram().Counts {
		wait := time.Duration(before.Buckets[i+1] * float64(time.Second))
		waits = append(waits, slices.Repeat([]time.Duration{wait}, int(count-before.Counts[i]))...)
	}
	return waits
}
