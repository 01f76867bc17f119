package quant_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/quant"
	"github.com/kiln/kiln/internal/microkernels/targets"
	"github.com/kiln/kiln/layouts"
)

// randomBlocks returns blocks whose floats are of modest size.
func randomBlocks(r *rand.Rand, f *layouts.BlockFormat, count int) []byte {
	blocks := make([]byte, count*f.Bytes)
	for i := range blocks {
		blocks[i] = byte(r.Uint32())
	}
	for at := 0; at < len(blocks); at += f.Bytes {
		for _, factor := range []layouts.Factor{f.Scale, f.Offset} {
			if factor.DType.Valid() {
				blocks[at+factor.At+factor.DType.Size()-1] = byte(0x3c + r.IntN(2)<<7)
			}
		}
	}
	return blocks
}

func run(t *testing.T, isa string, outputs []*graph.Node, inputs ...*backend.Buffer) [][]float32 {
	t.Helper()
	executable, err := backend.Compile(outputs[0].Graph(), outputs, backend.Options{ISA: isa})
	if err != nil {
		t.Fatal(err)
	}
	buffers, err := executable.Run(inputs...)
	if err != nil {
		t.Fatal(err)
	}
	results := make([][]float32, len(buffers))
	for i, b := range buffers {
		if results[i], err = backend.Data[float32](b); err != nil {
			t.Fatal(err)
		}
	}
	return results
}

// The products read blocks as words. The values that they are checked against are decoded a byte at a time.
func TestProductsWithBlocks(t *testing.T) {
	r, isas := rand.New(rand.NewPCG(1, 2)), targets.NamesOf(targets.Variants())
	for i, name := range []string{"Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "IQ4_NL", "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "Q8_K"} {
		for j, rows := range []int{1, 3, 43} {
			f, isa, isConstant := layouts.GGML(name), isas[(i+j)%len(isas)], (i/2+j)%2 == 0
			columns, blocks := 37, []int{3, 2, 1}[j]+(256/f.Codes.Count-1)*j
			depth, data := blocks*f.Codes.Count, randomBlocks(r, f, columns*blocks)
			t.Run(fmt.Sprint(name, "/", rows, "/", isa, "/", isConstant), func(t *testing.T) {
				floats := make([]float32, rows*depth)
				for i := range floats {
					floats[i] = r.Float32() - 0.4
				}
				g := graph.New()
				x := g.Parameter("x", layouts.NewShape(layouts.Float32, rows, depth))
				w := quant.Matrix{Codes: g.Parameter("w", layouts.NewShape(layouts.Uint8, columns, blocks*f.Bytes)), Format: f}
				if isConstant {
					w.Codes = graph.Const(g, data, columns, blocks*f.Bytes)
				}
				xs, _ := backend.Wrap(floats, rows, depth)
				ws, _ := backend.Wrap(data, columns, blocks*f.Bytes)
				values := run(t, isa, []*graph.Node{w.Values(), x, quant.Int8Rows(x, quant.Group).Values()}, xs, ws)
				if f.Levels != nil {
					values[2] = values[1]
				}
				for form, got := range run(t, isa, []*graph.Node{quant.Dot(x, w, 1), quant.DotRounded(x, w, 1)}, xs, ws) {
					for at, sum := range got {
						want, size := 0.0, 0.0
						for k := range depth {
							product := float64(values[1+form][at/columns*depth+k]) * float64(values[0][at%columns*depth+k])
							want, size = want+product, size+math.Abs(product)
						}
						if !(math.Abs(float64(sum)-want) <= 1e-6*size) {
							t.Fatalf("form %d, element %d: got %v, want %v", form, at, sum, want)
						}
					}
				}
			})
		}
	}
}
