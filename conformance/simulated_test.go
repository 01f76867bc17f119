package conformance_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/klauspost/cpuid/v2"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/conformance"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/targets"
	"github.com/kiln/kiln/internal/x86sim"
	"github.com/kiln/kiln/layouts"
)

var observers []*observer

func init() {
	for _, s := range []target.Target{x86sim.AVX2, x86sim.AVX512} {
		o := &observer{Target: s}
		observers = append(observers, o)
		targets.Register(s)
		targets.Register(o)
	}
}

func TestSimulatedCases(t *testing.T) {
	const maxCost, graphs = 500_000, 100
	cases := conformance.Cases()
	for seed := range uint64(graphs) {
		cases = append(cases, conformance.Random(1<<32+seed, 2+int(seed%15)))
	}
	for _, c := range cases {
		if c.Cost() > maxCost {
			continue
		}
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			if err := c.Run(x86sim.AVX2.Description().Name, x86sim.AVX512.Description().Name); err != nil {
				t.Error(err)
			}
		})
	}
}

// observer notes which parts of the matmul template a target compiles.
type observer struct {
	target.Target
	seen sync.Map
}

func (o *observer) Description() target.Description {
	d := o.Target.Description()
	d.Name = "observed-" + d.Name
	return d
}

// features recognise those parts by one instruction.
var features = map[string]func(fn *ir.Func, in ir.Instr) bool{
	"a tail":      func(fn *ir.Func, in ir.Instr) bool { return in.Op == ir.Store && int(in.Count) < fn.Lanes },
	"prefetching": func(_ *ir.Func, in ir.Instr) bool { return in.Op == ir.Prefetch },
	"repacking":   func(fn *ir.Func, in ir.Instr) bool { return in.Op == ir.MulAdd && fromScratch(fn, in.Args[1]) },
	"several depth blocks": func(fn *ir.Func, in ir.Instr) bool { // a tile may start from earlier sums
		return in.Op == ir.If && slices.ContainsFunc(in.Blocks[0].Yield, func(v ir.Value) bool { return fromScratch(fn, v) })
	},
}

func fromScratch(fn *ir.Func, v ir.Value) bool {
	return fn.Instrs[v].Op == ir.Load && fn.Buffers[fn.Instrs[v].Buffer].Scratch
}

func (o *observer) Compile(fn *ir.Func) (target.Kernel, error) {
	for name, shows := range features {
		if slices.ContainsFunc(fn.Instrs, func(in ir.Instr) bool { return shows(fn, in) }) {
			o.seen.Store(name, true)
		}
	}
	return o.Target.Compile(fn)
}

// The cheap cases all fit the cache. These products are sized not to, whatever the machine.
func TestSimulatedLargeProducts(t *testing.T) {
	const depth = 2051
	columns := max(cpuid.CPU.Cache.L2, 1<<20)/(4*depth) | 1
	for _, o := range observers {
		t.Run(o.Description().Name, func(t *testing.T) {
			t.Parallel()
			for _, rows := range []int{1, 13, 53} {
				for _, weights := range []string{"parameter", "transposed", "constant"} {
					if err := checkProduct(o.Description().Name, rows, columns, depth, weights); err != nil {
						t.Errorf("%d×%d×%d with %s weights: %v", rows, columns, depth, weights, err)
					}
				}
			}
			for name := range features {
				if _, ok := o.seen.Load(name); !ok {
					t.Errorf("no kernel has %s", name)
				}
			}
		})
	}
}

// checkProduct multiplies small whole numbers, whose sums are exact in any order.
func checkProduct(isa string, m, n, k int, weights string) error {
	x, w := make([]float32, m*k), make([]float32, k*n)
	for _, data := range [][]float32{x, w} {
		for i := range data {
			data[i] = float32(i*i%8191%15 - 7)
		}
	}
	g := graph.New()
	var inputs []*backend.Buffer
	parameter := func(data []float32, dims ...int) *graph.Node {
		buffer, _ := backend.Wrap(data, dims...) // Run refuses the nil of a failure
		inputs = append(inputs, buffer)
		return g.Parameter(fmt.Sprint("x", len(inputs)), layouts.NewShape(layouts.Float32, dims...))
	}
	left, depthStride, columnStride := parameter(x, m, k), n, 1
	var right *graph.Node
	switch weights {
	case "parameter":
		right = parameter(w, k, n)
	case "transposed":
		right, depthStride, columnStride = graph.Transpose(parameter(w, n, k), 1, 0), 1, k
	default:
		right = graph.Const(g, w, k, n)
	}
	executable, err := backend.Compile(g, []*graph.Node{graph.MatMul(left, right)}, backend.Options{ISA: isa, Threads: 1})
	if err != nil {
		return err
	}
	if executable.Stats().Portable > 0 {
		return fmt.Errorf("%s lacks an operation", isa)
	}
	outputs, err := executable.Run(inputs...)
	if err != nil {
		return err
	}
	for i, got := range layouts.Elements[float32](outputs[0].Bytes()) {
		var want float32
		for d := range k {
			want += x[i/n*k+d] * w[d*depthStride+i%n*columnStride]
		}
		if got != want {
			return fmt.Errorf("element %d is %v, not %v", i, got, want)
		}
	}
	return nil
}
