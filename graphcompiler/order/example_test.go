package order_test

import (
	"fmt"
	"log"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/order"
)

func Example() {
	g := graph.New()
	scores := graph.Const(g, []float32{0.1, 0.7, 0.4, 0.7}, 4)
	best, places := order.TopK(scores, 3, 0, order.Descending)

	exe, err := backend.Compile(g, []*graph.Node{best, places}, backend.Options{})
	if err != nil {
		log.Fatal(err)
	}
	outputs, err := exe.Run()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(backend.Data[float32](outputs[0]))
	fmt.Println(backend.Data[int32](outputs[1]))
	// Output:
	// [0.7 0.7 0.4] <nil>
	// [1 3 2] <nil>
}
