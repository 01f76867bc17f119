package backend_test

import (
	"fmt"
	"log"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/layouts"
)

func Example() {
	g := graph.New()
	x := g.Parameter("x", layouts.NewShape(layouts.Float32, 1, 2))
	w := graph.Const(g, []float32{1, -2, 3, 4, -5, 6}, 2, 3)
	y := nn.Relu(graph.MatMul(x, w))

	exe, err := backend.Compile(g, []*graph.Node{y}, backend.Options{})
	if err != nil {
		log.Fatal(err)
	}
	input, err := backend.Wrap([]float32{1, 2}, 1, 2)
	if err != nil {
		log.Fatal(err)
	}
	outputs, err := exe.Run(input)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(backend.Data[float32](outputs[0]))
	// Output: [9 0 15] <nil>
}
