package sparse_test

import (
	"fmt"
	"log"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/sparse"
)

func Example() {
	g := graph.New()
	m := sparse.CSR{Rows: 2, Columns: 3, // [[1 0 2] [0 3 0]]
		Offsets:       graph.Const(g, []int32{0, 2, 3}, 3),
		ColumnIndices: graph.Const(g, []int32{0, 2, 1}, 3),
		Values:        graph.Const(g, []float32{1, 2, 3}, 3)}
	y := m.MatMul(graph.Const(g, []float32{1, 10, 100}, 3))

	exe, err := backend.Compile(g, []*graph.Node{y}, backend.Options{})
	if err != nil {
		log.Fatal(err)
	}
	outputs, err := exe.Run()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(backend.Data[float32](outputs[0]))
	// Output: [201 30] <nil>
}
