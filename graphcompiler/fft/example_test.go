package fft_test

import (
	"fmt"
	"log"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/fft"
	"github.com/kiln/kiln/graphcompiler/graph"
)

// A constant of 1 and one turn of a cosine give the first two coefficients.
func Example() {
	g := graph.New()
	signal := graph.Const(g, []float64{2, 1, 0, 1}, 4)
	sizes := graph.Apply(graph.OpAbs, fft.ForwardReal(signal, 4))

	exe, err := backend.Compile(g, []*graph.Node{sizes}, backend.Options{})
	if err != nil {
		log.Fatal(err)
	}
	outputs, err := exe.Run()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(backend.Data[float64](outputs[0]))
	// Output: [4 2 0] <nil>
}
