package gomlx_test

import (
	"fmt"
	"log"

	"github.com/gomlx/compute"
	"github.com/gomlx/gomlx/core/graph"

	_ "github.com/kiln/kiln/adapters/gomlx"
)

func Example() {
	backend, err := compute.NewWithConfig("kiln:threads=2")
	if err != nil {
		log.Fatal(err)
	}
	defer backend.Finalize()

	exec := graph.MustNewExec(backend, func(x, w *graph.Node) *graph.Node { return graph.MaxScalar(graph.MatMul(x, w), 0) })
	y := exec.MustCall([][]float32{{1, 2}}, [][]float32{{1, -2, 3}, {4, -5, 6}})[0]
	fmt.Println(backend.Name(), y.Value())
	// Output: kiln [[9 0 15]]
}
