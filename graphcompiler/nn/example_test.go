package nn_test

import (
	"fmt"
	"log"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/layouts"
)

// Each position of one head attends to itself and those before it. The scores are equal, so it averages their values.
func Example() {
	g := graph.New()
	keys := graph.Const(g, []float32{1, 1, 1, 1}, 1, 1, 4, 1)
	values := graph.Const(g, []float32{2, -4, 8, 6}, 1, 1, 4, 1)
	y := nn.Relu(nn.Attention{Causal: true}.Apply(keys, keys, values))

	exe, err := backend.Compile(g, []*graph.Node{y}, backend.Options{})
	if err != nil {
		log.Fatal(err)
	}
	outputs, err := exe.Run()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f\n", layouts.Elements[float32](outputs[0].Bytes()))
	// Output: [2.00 0.00 2.00 3.00]
}
