package workload

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func parse(t *testing.T, spec string) *Program {
	t.Helper()
	p, err := Parse(spec)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestSelect(t *testing.T) {
	for patterns, want := range map[string][]string{
		"":                     Suite,
		"gorgonia":             Gorgonia,
		"lstm:f64":             {"lstm:f64:32,16,64,128"},
		"chain":                {"chain:f32:4096,1024"},
		"gated:bf16":           {"gated:bf16:1,2048,5632", "gated:bf16:128,2048,5632"},
		"mlp:f32:2,3,4 conv":   {"mlp:f32:2,3,4", "conv:f32:8,56,64"},
		"mlp:f32:1,64,128,128": {"mlp:f32:1,64,128,128"},
	} {
		programs, err := Select(strings.Fields(patterns))
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, p := range programs {
			got = append(got, p.Spec)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q selects %v, want %v", patterns, got, want)
		}
	}
}

func TestBadSpecs(t *testing.T) {
	for spec, want := range map[string]string{
		"gru":                      "the kinds are attn, chain, cnn",
		"cnn:f32:1,6,1,2,3":        "a side of 3",
		"mlp:f8:1,2,3":             "the precisions are bf16, f32",
		"mlp:i32:1,2,3":            `unknown precision "i32"`,
		"conv:int8:1,2,3":          "int8 is only for mlp and attn",
		"gated:w4:1,32,40":         "groups of 32 weights do not divide",
		"chain:bf16":               "chain takes the sizes rows, columns",
		"mlp:f32:1,2":              "mlp takes the sizes batch, width, width…",
		"chain:f32:1,2,3":          "chain takes the sizes",
		"chain:f32:1,0":            `size "0" is not`,
		"chain:f32:1,x":            `size "x" is not`,
		"chain:f32:100000,100000":  "too large",
		"encoder:f32:1,2,10,3,8":   "3 heads do not divide the width 10",
		"train:bf16:32,64,64,64,1": "training takes only f32",
	} {
		if _, err := Select([]string{spec}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got the error %v, want one with %q", spec, err, want)
		}
	}
}

func TestCost(t *testing.T) {
	for spec, want := range map[string]Cost{
		"mlp:f32:2,3,4,5":           {2*2*(3*4+4*5) + 2*(4+4+5), 0, Small},
		"gated:f32:1,2048,5632":     {6 * 2048 * 5632, 4 * 3 * 2048 * 5632, MemoryBound},
		"gated:bf16:128,2048,5632":  {128 * 6 * 2048 * 5632, 2 * 2048 * (3*5632 + 2*128), ComputeBound},
		"gated:q4_0:1,2048,5632":    {6 * 2048 * 5632 / 4, 3 * 2048 * 5632 * 18 / 32, MemoryBound},
		"conv:f32:8,56,64":          {2 * 2 * 8 * 56 * 56 * 9 * 64 * 64, 0, ComputeBound},
		"gnn:f32:100000,1000000,64": {2 * 64e6, 4 * (2*64e5 + 3e6), Irregular},
	} {
		got := parse(t, spec).Cost()
		if math.Abs(got.Operations-want.Operations) > want.Operations/100 ||
			math.Abs(got.Traffic-want.Traffic) > want.Traffic/100 || got.Class != want.Class {
			t.Errorf("%s costs %v, want %v to within 1%%", spec, got, want)
		}
	}
}

func TestDraw(t *testing.T) {
	specs := func(seed uint64) (list []string) {
		for _, p := range Draw(rand.New(rand.NewPCG(seed, 0)), 28) {
			list = append(list, p.Spec)
		}
		return list
	}
	drawn := specs(1)
	if len(drawn) != 28 || !slices.Equal(drawn, specs(1)) || slices.Equal(drawn, specs(2)) {
		t.Errorf("the seed does not fix the draw %v", drawn)
	}
	for _, name := range strings.Split(names(kinds)+", "+names(schemes), ", ") {
		if !strings.Contains(strings.Join(drawn, " "), name+":") {
			t.Errorf("%v has no %s", drawn, name)
		}
	}
}

func TestDataRepeats(t *testing.T) {
	p, q := parse(t, "chain:f32:4,4"), parse(t, "chain:f32:4,4")
	p.Generate()
	q.Generate()
	if !bytes.Equal(p.Values[0].Data, q.Values[0].Data) {
		t.Error("two runs have different data")
	}
	if bytes.Equal(p.Values[0].Data, p.Values[1].Data) {
		t.Error("two inputs have the same data")
	}
}

func TestCheck(t *testing.T) {
	p := parse(t, "chain:f32:1,2")
	for _, c := range []struct {
		output []float64
		right  bool
	}{
		{[]float64{1, -4}, true},
		{[]float64{1.0003, -4}, true},
		{[]float64{1.0005, -4}, false},
		{[]float64{math.NaN(), -4}, false},
		{[]float64{1}, false},
	} {
		var data []byte
		for _, x := range c.output {
			data = append(data, F32.encode(1, func() float64 { return x })...)
		}
		if relativeError, right := p.Check(data, []float64{1, -4}); right != c.right {
			t.Errorf("%v has the error %g, and right is %v", c.output, relativeError, right)
		}
	}
}
