package graphcompiler_test

import (
	"slices"
	"testing"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/microkernels/x86"
	"github.com/kiln/kiln/layouts"
)

func TestOneRowReadsALargeParameterInLongStreams(t *testing.T) {
	const depth, columns = 2064, 1031
	for _, dtype := range []layouts.DType{layouts.Float32, layouts.BFloat16, layouts.Float16} {
		g := graph.New()
		x, w := g.Parameter("x", layouts.NewShape(dtype, 1, depth)), g.Parameter("w", layouts.NewShape(dtype, depth, columns))
		p := planFor(t, x86.AVX512BF16.Description(), 2, graph.MatMul(x, w))
		streams := slices.ContainsFunc(p.Groups(), func(group *plan.Group) bool {
			l := group.Loops[len(group.Loops)-1]
			if l.Dot == nil {
				return false
			}
			weights, _ := l.Weights()
			return weights.From.Value.Level == plan.Input && weights.From.Strides[l.Kept] == columns && l.InnerDepth() > 1
		})
		if !streams {
			t.Errorf("%v: no product steps down the parameter a row at a time:\n%v", dtype, p)
		}
	}
}

func TestAThinViewOfAConstantIsReadFromADenseCopy(t *testing.T) {
	const batch, rows, columns = 8, 300, 32
	shape := layouts.NewShape(layouts.Float32, rows, columns)
	literal, err := graph.NewLiteral(shape, make([]byte, shape.Bytes()))
	if err != nil {
		t.Fatal(err)
	}
	g := graph.New()
	x := g.Parameter("x", layouts.NewShape(layouts.Float32, batch, rows))
	column := graph.View(g.Constant(literal), x.Shape.Dims, layouts.Strided{Offset: 5, Strides: []int{0, columns}})
	p := planFor(t, x86.AVX512BF16.Description(), 2, graph.Apply(graph.OpMul, x, column))
	for _, group := range p.Groups() {
		for _, l := range group.Loops {
			for _, a := range l.Accesses() {
				if layouts.Product(l.Space) == batch*rows && slices.Contains(a.Strides, columns) {
					t.Errorf("each row of the batch walks down the table:\n%v", p)
				}
			}
		}
	}
}
