package backend_test

import (
	"fmt"
	"log"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/layouts"
)

func Example_loop() {
	g := graph.New()
	state := []*graph.Node{g.Parameter("x", layouts.NewShape(layouts.Float32, 2))}
	condition := graph.NewFunction(state, func(p []*graph.Node) []*graph.Node {
		sum := graph.Reduce(graph.OpAdd, p[0], 0)
		return []*graph.Node{graph.Apply(graph.OpLessEqual, graph.ScalarLike(sum, 1), sum)}
	})
	body := graph.NewFunction(state, func(p []*graph.Node) []*graph.Node {
		return []*graph.Node{graph.Mul(p[0], graph.ScalarLike(p[0], 0.5))}
	})

	exe, err := backend.Compile(g, graph.While(condition, body, state...), backend.Options{})
	if err != nil {
		log.Fatal(err)
	}
	input, err := backend.Wrap([]float32{2, 4}, 2)
	if err != nil {
		log.Fatal(err)
	}
	outputs, err := exe.Run(input)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(backend.Data[float32](outputs[0]))
	// Output: [0.25 0.5] <nil>
}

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
