package quant_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/graphcompiler/quant"
	"github.com/kiln/kiln/layouts"
)

// wantValues evaluates a node that depends only on constants.
func wantValues[T layouts.Element](t *testing.T, n *graph.Node, want ...T) {
	t.Helper()
	if err := n.Err(); err != nil {
		t.Fatal(err)
	}
	executable, err := backend.Compile(n.Graph(), []*graph.Node{n}, backend.Options{})
	if err != nil {
		t.Fatal(err)
	}
	outputs, err := executable.Run()
	if err != nil {
		t.Fatal(err)
	}
	if got, err := backend.Data[T](outputs[0]); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestRowsClampAndMayStraddleBytes(t *testing.T) {
	g := graph.New()
	m := quant.Matrix{
		Codes: nn.Unpack(graph.Const(g, []uint8{0x21, 0x43, 0x65, 0x87, 0x09}, 5), 4, layouts.NewShape(layouts.Int8, 3, 3)),
		Scale: quant.Grid{Values: graph.Const(g, []float32{1, 10}, 2), Block: [2]int{2, 0}},
	}
	wantValues[float32](t, m.TakeRows(graph.Const(g, []int32{1, 99, -5}, 3, 1)).Values(), 4, 5, 6, 70, -80, -70, 1, 2, 3)
	wantValues[float32](t, m.TakeRows(graph.Const(g, []int32{}, 0, 1)).Values())
}

func TestRowsAreTakenBeforeTheyAreUnpacked(t *testing.T) {
	const height, width = 1 << 16, 144
	g := graph.New()
	bytes, rows := g.Parameter("bytes", layouts.NewShape(layouts.Uint8, height, width)), g.Parameter("rows", layouts.NewShape(layouts.Int32, 3, 1))
	for name, m := range map[string]quant.Matrix{
		"blocks":  {Codes: bytes, Format: layouts.GGML("Q4_K")},
		"nibbles": {Codes: nn.Unpack(bytes, 4, layouts.NewShape(layouts.Int8, height, 2*width))},
	} {
		for _, n := range (graph.Function{Graph: g, Outputs: []*graph.Node{m.TakeRows(rows).Values()}}).Live() {
			if n.Kind != graph.KindParameter && n.Shape.Size() >= height {
				t.Errorf("%s: the lookup needs a %v of %v", name, n.Kind, n.Shape)
			}
		}
	}
}

func TestQuantizeRoundsToEvenAndSaturates(t *testing.T) {
	g := graph.New()
	x := graph.Const(g, []float32{1, 3, -3, 1000, float32(math.Inf(-1)), float32(math.NaN())}, 1, 6)
	scale, zero := quant.Grid{Values: g.Scalar(layouts.Float32, 2)}, quant.Grid{Values: g.Scalar(layouts.Uint8, 5)}
	wantValues[uint8](t, quant.Quantize(x, scale, zero, layouts.Uint8), 5, 7, 3, 255, 0, 0)
}

func TestErrors(t *testing.T) {
	g := graph.New()
	codes, floats := g.Parameter("codes", layouts.NewShape(layouts.Uint8, 2, 18)), g.Parameter("floats", layouts.NewShape(layouts.Float32, 2, 18))
	plain, blocked := quant.Matrix{Codes: codes}, quant.Matrix{Codes: codes, Scale: quant.Grid{Values: floats, Block: [2]int{1, 1}}}
	short := layouts.GGML("Q4_0")
	short.Bytes = 9
	for words, n := range map[string]*graph.Node{
		"nil":                            quant.Matrix{}.TakeRows(codes).Values(),
		"i8 or u8":                       quant.Matrix{Codes: floats}.Values(),
		"power of two":                   quant.Matrix{Codes: codes, Levels: []float32{1, 2, 3}}.Values(),
		"whole blocks":                   quant.Matrix{Codes: codes, Format: layouts.GGML("Q8_0")}.Values(),
		"needs codes":                    quant.Matrix{Codes: codes, Format: &layouts.BlockFormat{}}.Values(),
		"within 9 bytes":                 quant.Matrix{Codes: codes, Format: short}.Values(),
		"for each block":                 quant.Matrix{Codes: codes, Zero: quant.Grid{Values: floats}}.Values(),
		"groups of 32 do not fit axis 0": quant.Int4Columns(floats).Values(),
		"groups of 4 do not fit axis 1":  quant.Int8Rows(floats, 4).Values(),
		"matrix of floats":               quant.Int8Columns(codes).Values(),
		"gather":                         plain.TakeRows(floats).Values(),
		"no axis 2":                      quant.Dot(floats, plain, 2),
		"differ":                         quant.Dot(floats, plain, 0),
		"exact":                          quant.DotQuantized(plain, blocked, 1, g.Scalar(layouts.Int32, 1)),
		"from a matrix":                  quant.Quantize(codes, quant.Grid{}, quant.Grid{}, layouts.Int8),
	} {
		if err := n.Err(); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got error %v, want one with %q", err, words)
		}
	}
}
