package main

import (
	"fmt"
	"iter"
	"strings"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/support/backendtest"
)

// family is a group of rows: either ours, or one of GoMLX's benchmarks.
type family struct {
	name   string
	rows   func(s size, add adder)
	theirs func(*testing.B, compute.Backend)
}

// adder takes a row, and the parts of its name.
type adder func(p program, name ...any)

var families = []family{
	{name: "Unary", rows: unaryRows},
	{name: "Binary", rows: binaryRows},
	{name: "Compare", rows: compareRows},
	{name: "Convert", rows: convertRows},
	{name: "Where", rows: whereRows},
	{name: "Transpose", rows: transposeRows},
	{name: "Concatenate", rows: concatenateRows},
	{name: "Slice", rows: sliceRows},
	{name: "Reverse", rows: reverseRows},
	{name: "Pad", rows: padRows},
	{name: "Broadcast", rows: broadcastRows},
	{name: "Iota", rows: iotaRows},
	{name: "Gather", rows: gatherRows},
	{name: "Scatter", rows: scatterRows},
	{name: "Reduce", rows: reduceRows},
	{name: "ArgMax", rows: argMaxRows},
	{name: "CumSum", rows: cumSumRows},
	{name: "Pool", rows: poolRows},
	{name: "MatMul", rows: matMulRows},
	{name: "Sort", rows: sortRows},
	{name: "TopK", rows: topKRows},
	{name: "Random", rows: randomRows},
	{name: "While", rows: whileRows},

	// These make up backendtest.RunAllBenchmarks.
	{name: "Softmax", theirs: backendtest.BenchmarkSoftmax},
	{name: "ScaledDotProductAttention", theirs: backendtest.BenchmarkScaledDotProductAttention},
	{name: "LinearAttention", theirs: backendtest.BenchmarkLinearAttention},
	{name: "FusedActivation", theirs: backendtest.BenchmarkFusedActivation},
	{name: "Gelu", theirs: backendtest.BenchmarkGelu},
	{name: "LayerNorm", theirs: backendtest.BenchmarkLayerNorm},
	{name: "RoPE", theirs: backendtest.BenchmarkRoPE},
	{name: "Dense", theirs: backendtest.BenchmarkDense},
	{name: "QuantizedDense", theirs: backendtest.BenchmarkQuantizedDense},
	{name: "QuantizedDenseGGML", theirs: backendtest.BenchmarkQuantizedDenseGGML},
	{name: "DotGeneral", theirs: backendtest.BenchmarkDotGeneral},
	{name: "ConvGeneral", theirs: backendtest.BenchmarkConvGeneral},
}

func familyNames() string {
	var names []string
	for _, f := range families {
		names = append(names, f.name)
	}
	return strings.Join(names, ", ")
}

// size gives the dimensions of the operands of each rank.
type size struct {
	name        string
	side        int // of a square matrix
	cube, image []int
}

var sizes = []size{
	{"tiny", 8, []int{2, 4, 8}, []int{2, 4, 4, 2}},
	{"large", 1024, []int{64, 128, 128}, []int{8, 64, 64, 32}},
}

func (s size) matrix() []int { return []int{s.side, s.side} }

// programs returns our own rows, by their names within the family.
func (f family) programs() iter.Seq2[string, program] {
	return func(yield func(string, program) bool) {
		more := f.rows != nil
		for i := 0; more && i < len(sizes); i++ {
			f.rows(sizes[i], func(p program, name ...any) {
				more = more && yield(rowName(sizes[i].name, name), p)
			})
		}
	}
}

func (f family) benchmark(b *testing.B, backend compute.Backend) {
	if f.theirs != nil {
		f.theirs(b, backend)
	}
	for name, p := range f.programs() {
		b.Run(name, func(b *testing.B) { p.benchmark(b, backend) })
	}
}

func rowName(name string, parts []any) string {
	for _, part := range parts {
		name += "/" + shortNames.Replace(fmt.Sprint(part))
	}
	return name
}

// shortNames shortens types, and writes a list of axes as its digits.
var shortNames = strings.NewReplacer("BFloat", "bf", "Float", "f", "Uint", "u", "Int", "i", "Bool", "bool", "[", "", "]", "", " ", "")
