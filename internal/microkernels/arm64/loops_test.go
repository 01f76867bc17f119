package arm64_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/microkernels/arm64"
	"github.com/kiln/kiln/internal/microkernels/arm64/asm"
	"github.com/kiln/kiln/layouts"
)

var (
	mca      = flag.String("mca", "llvm-mca-19", "the llvm-mca to ask; older ones lack the Neoverse cores")
	listings = flag.Bool("listings", false, "print the depth loops")
)

// cores gives the best target of each core that llvm-mca is asked about.
var cores = []struct {
	name   string
	target arm64.Target
}{{"neoverse-n1", arm64.NEONDot}, {"neoverse-n2", arm64.NEONBF16}, {"neoverse-v1", arm64.NEONBF16}, {"neoverse-v2", arm64.NEONBF16}, {"apple-m1", arm64.NEONFHM}}

// product is a matrix product, and the instruction that its depth loop should consist of.
type product struct {
	left, right, sum layouts.DType
	target           arm64.Target // the first that has the instruction
	instruction      string
	form             string // how the operands lie: n as they are, t transposed, f frozen
	m, k, n          int
}

func (p product) String() string {
	return fmt.Sprintf("%v×%v/%s/%dx%dx%d", p.left, p.right, p.form, p.m, p.k, p.n)
}

func products() []product {
	const f32, f64, i32 = layouts.Float32, layouts.Float64, layouts.Int32
	var all []product
	for _, p := range []product{
		{left: f32, right: f32, sum: f32, target: arm64.NEON, instruction: "fmla/4s/lane"},
		{left: f64, right: f64, sum: f64, target: arm64.NEON, instruction: "fmla/2d/lane"},
		{left: layouts.Int8, right: layouts.Int8, sum: i32, target: arm64.NEONDot, instruction: "sdot/lane"},
		{left: layouts.Uint8, right: layouts.Uint8, sum: i32, target: arm64.NEONDot, instruction: "udot/lane"},
		{left: layouts.Float16, right: layouts.Float16, sum: layouts.Float16, target: arm64.NEONFHM, instruction: "fmlal/lane"},
		{left: layouts.Uint8, right: layouts.Int8, sum: i32, target: arm64.NEONI8MM, instruction: "sudot/lane"},
		{left: layouts.BFloat16, right: layouts.BFloat16, sum: layouts.BFloat16, target: arm64.NEONBF16, instruction: "bfdot/lane"},
	} {
		p.form, p.m, p.k, p.n = "nf", 384, 768, 3072
		all = append(all, p)
		if p.left == f32 {
			for _, p.form = range []string{"nn", "nt", "tn"} {
				all = append(all, p)
			}
			p.form, p.m, p.k, p.n = "nf", 125, 11011, 4099
			all = append(all, p)
		}
	}
	return all
}

// depthLoop returns the innermost loop that has the most of the product's instruction.
func (p product) depthLoop(t *testing.T, on arm64.Target) (loop []asm.Inst) {
	g := graph.New()
	operand := func(name string, dtype layouts.DType, form byte, rows, columns int) *graph.Node {
		if form == 't' {
			return graph.Convert(graph.Transpose(g.Parameter(name, layouts.NewShape(dtype, columns, rows)), 1, 0), p.sum)
		}
		return graph.Convert(g.Parameter(name, layouts.NewShape(dtype, rows, columns)), p.sum)
	}
	y := graph.MatMul(operand("x", p.left, p.form[0], p.m, p.k), operand("w", p.right, p.form[1], p.k, p.n))
	for _, code := range record(on, func(isa string) {
		options := backend.Options{ISA: isa, Threads: 2}
		if p.form[1] == 'f' {
			options.Frozen = "on"
		}
		if _, err := backend.Compile(g, []*graph.Node{y}, options); err != nil {
			t.Fatal(err)
		}
	}) {
		top := 0
		for i, in := range code {
			if in.Op.Name == "label" {
				top = i
			} else if body := code[top : i+1]; in.Op.Name == "b.lt" && in.Args[0] == code[top].Args[0] && count(body, p.instruction) > count(loop, p.instruction) {
				loop = body
			}
		}
	}
	if loop == nil {
		t.Fatalf("no loop has %s", p.instruction)
	}
	return loop
}

// cycles returns what llvm-mca makes of so many turns of a loop that its start does not count.
func cycles(t *testing.T, core string, loop []asm.Inst) float64 {
	command := exec.Command(*mca, "-mtriple=aarch64", "-mcpu="+core, "-iterations=100", "-json", "-instruction-info=false", "-resource-pressure=false")
	command.Stdin = strings.NewReader(asm.Listing(loop))
	var report struct {
		CodeRegions []struct{ SummaryView struct{ TotalCycles float64 } }
	}
	output, err := command.Output()
	if err == nil {
		err = json.Unmarshal(output, &report)
	}
	if err != nil {
		t.Fatalf("%s: %v", *mca, err)
	}
	return report.CodeRegions[0].SummaryView.TotalCycles
}

// A loop's share of the multiply-add pipes is the time of its multiply-adds alone, over its own.
func TestDepthLoopsFillThePipes(t *testing.T) {
	_, missing := exec.LookPath(*mca)
	for _, p := range products() {
		t.Run(p.String(), func(t *testing.T) {
			loops, shares := map[arm64.Target][]asm.Inst{}, ""
			for _, core := range cores {
				if slices.Index(arm64.Targets, core.target) < slices.Index(arm64.Targets, p.target) {
					continue
				}
				if loops[core.target] == nil {
					loops[core.target] = p.depthLoop(t, core.target)
				}
				loop := loops[core.target]
				if listing := asm.Listing(loop); strings.Contains(listing, "[x17") || count(loop, "mov/v") > 0 {
					t.Fatalf("the loop spills or copies:\n%s", listing)
				}
				if missing != nil && os.Getenv("CI") == "" {
					continue
				}
				alone := slices.DeleteFunc(slices.Clone(loop), func(in asm.Inst) bool { return in.Op.Name != p.instruction })
				share := cycles(t, core.name, alone) / cycles(t, core.name, loop)
				if shares += fmt.Sprintf("  %s %.1f%%", core.name, 100*share); share < 0.9 {
					t.Fail()
				}
			}
			if t.Log(shares); *listings {
				t.Log("\n" + asm.Listing(loops[arm64.NEONBF16]))
			}
		})
	}
}
