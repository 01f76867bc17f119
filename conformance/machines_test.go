package conformance_test

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/conformance"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/targets"
	"github.com/kiln/kiln/internal/x86sim"
	"github.com/kiln/kiln/layouts"
)

var (
	productSeed  = flag.Uint64("product-seed", 0, "the seed of the random products")
	productCount = flag.Int("products", 90, "the number of random products for each machine")
	graphCount   = flag.Int("graphs", 120, "the number of random graphs for all machines together")
)

// machine is a target with other caches than the host's. Tiny ones lead small
// products down the paths of large ones. It notes which paths it compiles.
type machine struct {
	target.Target
	l1, l2 int
	budget int // multiply-adds in one product
	seen   sync.Map
}

var machines []*machine

func init() {
	for _, t := range targets.Available()[1:] {
		machines = append(machines,
			&machine{Target: t, l1: 4 << 10, l2: 32 << 10, budget: 5e6},
			&machine{Target: t, l1: 32 << 10, l2: 128 << 10, budget: 2e7})
	}
	for _, t := range []target.Target{x86sim.AVX2, x86sim.AVX512} {
		machines = append(machines, &machine{Target: t, l1: 2 << 10, l2: 16 << 10, budget: 2e6})
	}
	for _, m := range machines {
		targets.Register(m)
	}
}

func (m *machine) Description() target.Description {
	d := m.Target.Description()
	d.Name, d.L1, d.L2 = fmt.Sprintf("%s-%dk", d.Name, m.l2>>10), m.l1, m.l2
	return d
}

// features recognise the parts of the matmul template by one instruction.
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

func (m *machine) Compile(fn *ir.Func) (target.Kernel, error) {
	for name, shows := range features {
		if slices.ContainsFunc(fn.Instrs, func(in ir.Instr) bool { return shows(fn, in) }) {
			m.seen.Store(name, true)
		}
	}
	return m.Target.Compile(fn)
}

func TestProductsOnOtherMachines(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	for seed, m := range machines {
		t.Run(m.Description().Name, func(t *testing.T) {
			r := rand.New(rand.NewPCG(*productSeed, uint64(seed)))
			size := func(most float64) int { return int(math.Pow(most, r.Float64())) }
			for done := 0; done < *productCount; {
				rows, columns, depth := size(600), size(3000), size(5000)
				if steps := rows * columns * depth; steps > m.budget || steps < m.budget/100 {
					continue
				}
				weights := []string{"parameter", "transposed", "constant"}[done%3]
				options := backend.Options{ISA: m.Description().Name, Threads: size(9)}
				if err := checkProduct(options, rows, columns, depth, weights); err != nil {
					t.Errorf("%d×%d×%d with %s weights and %v: %v", rows, columns, depth, weights, options, err)
				}
				done++
			}
			for name := range features {
				if _, ok := m.seen.Load(name); !ok {
					t.Errorf("no kernel has %s", name)
				}
			}
		})
	}
}

func TestRandomGraphsOnOtherMachines(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	for seed := range uint64(*graphCount) {
		c, m := conformance.Random(2<<32+seed), machines[int(seed)%len(machines)]
		if c.Cost() > m.budget/4 {
			continue
		}
		if err := c.Check(conformance.Quick, m.Description().Name)[0]; err != nil {
			t.Error(err)
		}
	}
}

func TestNarrowProductsOnOtherMachines(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	for _, c := range conformance.Cases() {
		if c.Family() != "words" || c.Cost() < 200_000 {
			continue
		}
		var isas []string
		for _, m := range machines {
			if c.Cost() <= m.budget/2 {
				isas = append(isas, m.Description().Name)
			}
		}
		if err := errors.Join(c.Check(conformance.Quick, isas...)...); err != nil {
			t.Error(err)
		}
	}
}

// Few rows over large parameters are cut along the depth, with or without a remainder.
func TestFewRowsOverLargeParameters(t *testing.T) {
	for _, isa := range targets.Available() {
		for _, rows := range []int{1, 2, 5, 8} {
			if err := checkProduct(backend.Options{ISA: isa.Description().Name}, rows, 1031, 2053+11*(rows%2), "parameter"); err != nil {
				t.Errorf("%d rows on %s: %v", rows, isa.Description().Name, err)
			}
		}
	}
}

// checkProduct multiplies small whole numbers, whose sums are exact in any order.
func checkProduct(options backend.Options, m, n, k int, weights string) error {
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
	executable, err := backend.Compile(g, []*graph.Node{graph.MatMul(left, right)}, options)
	if err != nil {
		return err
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
