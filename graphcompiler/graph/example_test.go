package graph_test

import (
	"fmt"
	"log"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

func Example() {
	g := graph.New()
	x := g.Parameter("x", layouts.NewShape(layouts.Float32, 2, 3))
	graph.Reduce(graph.OpAdd, graph.Mul(x, x), 1)
	fmt.Print(g)

	bad := graph.Apply(graph.OpExp, graph.MatMul(x, x))
	fmt.Println(bad.Err())
	// Output:
	// %0 f32[2,3] = parameter "x"
	// %1 f32[2,3] = mul %0 %0
	// %2 f32[2] = reduce add %1 axes=[1]
	// dot(f32[2,3], f32[2,3]): contracted dimensions [3] and [2] differ
}

// This loop halves a vector until its sum is below 1.
func ExampleWhile() {
	g := graph.New()
	state := []*graph.Node{graph.Const(g, []float32{2, 4}, 2)}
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
	outputs, err := exe.Run()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(backend.Data[float32](outputs[0]))
	// Output: [0.25 0.5] <nil>
}
