package main

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/layouts"
)

const width = 64

var weights = must(graph.NewLiteral(layouts.NewShape(layouts.Float32, width, width), make([]byte, 4*width*width)))

// numbered compiles and runs a layer whose shape, and whose code, is different for each number.
func numbered(number int) (*backend.Executable, error) {
	g := graph.New()
	y := graph.MatMul(input(g, 1+number/width, width), g.Constant(weights))
	exe, err := compile(nn.Relu(graph.Slice(y, []int{0, 0}, []int{y.Shape.Dims[0], 1 + number%width}, []int{1, 1})))
	if err != nil {
		return nil, err
	}
	x := must(backend.NewBuffer(exe.Inputs()[0]))
	defer x.Release()
	_, err = exe.Run(x)
	return exe, err
}

// shapes compiles, runs and drops one executable after another. Their order keeps their mean size the same.
func shapes() {
	const prime = 7919
	count := cmp.Or(*count, 100_000)
	for i := range count {
		must(numbered(i * prime % count))
		if (i+1)%max(count/10, 1) == 0 {
			fmt.Printf("%6d shapes: %s\n", i+1, footprint())
		}
	}
}

// live keeps every executable, until the memory option refuses one.
func live() {
	var all []*backend.Executable
	for i := range cmp.Or(*count, 5000) {
		exe, err := numbered(i)
		if errors.Is(err, backend.ErrOutOfMemory) {
			fmt.Println(err)
			break
		}
		all = append(all, must(exe, err))
	}
	fmt.Printf("%d live executables: %s\n", len(all), footprint())
	runtime.KeepAlive(all)
}
