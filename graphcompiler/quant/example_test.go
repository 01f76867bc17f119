package quant_test

import (
	"fmt"
	"log"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/graphcompiler/quant"
	"github.com/kiln/kiln/layouts"
)

// With weights of 8 bits, a product is close to the exact one, [7 10].
func Example() {
	g := graph.New()
	weights := quant.Int8Columns(graph.Const(g, []float32{1, 2, 3, 4}, 2, 2))
	y := quant.Dot(graph.Const(g, []float32{1, 2}, 1, 2), weights, 1)

	exe, err := backend.Compile(g, []*graph.Node{y}, backend.Options{})
	if err != nil {
		log.Fatal(err)
	}
	outputs, err := exe.Run()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f\n", layouts.Elements[float32](outputs[0].Bytes()))
	// Output: [6.99 10.02]
}

// A format of your own needs only a description. This block is a byte of four 2-bit codes,
// which stand for −1 to 2, and then their scale.
func Example_format() {
	format := &layouts.BlockFormat{Bytes: 2,
		Codes: layouts.Integers{Count: 4, Zero: 1, Parts: [][]layouts.Field{{{Width: 2, Run: 1}}}},
		Scale: layouts.Factor{DType: layouts.Float8E4M3, At: 1}}
	g := graph.New()
	block := graph.Const(g, []uint8{0b11_10_01_00, uint8(layouts.NewE4M3(0.5))}, 1, 2)
	numbers := quant.Matrix{Codes: block, Format: format}.Values()

	exe, err := backend.Compile(g, []*graph.Node{numbers}, backend.Options{})
	if err != nil {
		log.Fatal(err)
	}
	outputs, err := exe.Run()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(backend.Data[float32](outputs[0]))
	// Output: [-0.5 0 0.5 1] <nil>
}

// Rounded to nearest, 1 + 2⁻¹⁰ would always become the BFloat16 1.
func ExampleRoundStochastically() {
	g := graph.New()
	state := graph.Const(g, []uint64{7, 0}, 2) // a seed and a count
	x := graph.Broadcast(g.Scalar(layouts.Float32, 1+0x1p-10), 100_000)
	narrow, _ := quant.RoundStochastically(state, x, layouts.BFloat16)
	mean := nn.Mean(graph.Convert(narrow, layouts.Float64), 0)

	exe, err := backend.Compile(g, []*graph.Node{mean}, backend.Options{})
	if err != nil {
		log.Fatal(err)
	}
	outputs, err := exe.Run()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.3f\n", layouts.Elements[float64](outputs[0].Bytes()))
	// Output: [1.001]
}
