package kiln_test

import (
	"fmt"
	"log"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	kiln "github.com/kiln/kiln/adapters/gorgonia"
)

func Example() {
	g := gorgonia.NewGraph()
	x := gorgonia.NodeFromAny(g, tensor.New(tensor.WithShape(1, 2), tensor.WithBacking([]float32{1, 2})), gorgonia.WithName("x"))
	w := gorgonia.NodeFromAny(g, tensor.New(tensor.WithShape(2, 3), tensor.WithBacking([]float32{1, -2, 3, 4, -5, 6})), gorgonia.WithName("w"))
	y := gorgonia.Must(gorgonia.Rectify(gorgonia.Must(gorgonia.Mul(x, w))))

	machine := kiln.NewMachine(g, kiln.Frozen(w), kiln.WithOptions("threads=2"))
	defer machine.Close()
	if err := machine.RunAll(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(y.Value().Data())
	// Output: [9 0 15]
}

func Example_gradient() {
	g := gorgonia.NewGraph()
	x := gorgonia.NodeFromAny(g, tensor.New(tensor.WithBacking([]float32{1, 2, 3})), gorgonia.WithName("x"))
	cost := gorgonia.Must(gorgonia.Sum(gorgonia.Must(gorgonia.Square(x))))
	if _, err := gorgonia.Grad(cost, x); err != nil {
		log.Fatal(err)
	}
	machine := kiln.NewMachine(g, gorgonia.BindDualValues(x))
	defer machine.Close()
	if err := machine.RunAll(); err != nil {
		log.Fatal(err)
	}
	gradient, _ := x.Grad()
	fmt.Println(cost.Value(), gradient)
	// Output: 14 [2  4  6]
}

// This finds the w for which (w − 3)² is least.
func ExampleMachine_Train() {
	g := gorgonia.NewGraph()
	w := gorgonia.NewScalar(g, tensor.Float64, gorgonia.WithName("w"), gorgonia.WithValue(0.0))
	cost := gorgonia.Must(gorgonia.Square(gorgonia.Must(gorgonia.Sub(w, gorgonia.NewConstant(3.0)))))
	if _, err := gorgonia.Grad(cost, w); err != nil {
		log.Fatal(err)
	}

	machine := kiln.NewMachine(g, gorgonia.BindDualValues(w))
	defer machine.Close()
	solver, model := gorgonia.NewVanillaSolver(gorgonia.WithLearnRate(0.25)), []gorgonia.ValueGrad{w}
	for range 20 {
		if err := machine.Train(solver, model); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Printf("%.3f\n", w.Value().Data())
	// Output: 3.000
}
