package kiln_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	kiln "github.com/kiln/kiln/adapters/gorgonia"
)

// sentence returns the cost of a gated recurrent net over 20 words, whose numbers are a part of the graph.
func sentence(weights []*tensor.Dense, word func() int) (cost *G.Node, w G.Nodes) {
	g := G.NewGraph()
	for i, t := range weights {
		w = append(w, G.NodeFromAny(g, t, G.WithName(fmt.Sprint("w", i))))
	}
	pick := func(x *G.Node) *G.Node { return must(G.Slice(x, G.S(word()))) }
	h, cost := pick(w[0]), G.NewConstant(float32(0))
	for range 20 {
		x := pick(w[0])
		mix := func(at int) *G.Node { return must(G.Add(must(G.Mul(w[at], x)), must(G.Mul(w[at+1], h)))) }
		h = must(G.HadamardProd(must(G.Tanh(mix(1))), must(G.Sigmoid(mix(3)))))
		cost = must(G.Sub(cost, pick(must(G.Log(must(G.SoftMax(must(G.Mul(w[5], h)))))))))
	}
	return cost, w
}

// BenchmarkAGraphForEachSample times a machine from its making to the end of its one run.
func BenchmarkAGraphForEachSample(b *testing.B) {
	const width = 64
	var weights []*tensor.Dense
	for range 6 {
		weights = append(weights, tensor.New(tensor.WithShape(width, width), tensor.WithBacking(G.Gaussian32(0, 0.05, width, width))))
	}
	for _, machine := range []struct {
		name string
		make func(g *G.ExprGraph, opts ...G.VMOpt) G.VM
		lisp bool
	}{
		{"tape", func(g *G.ExprGraph, opts ...G.VMOpt) G.VM { return G.NewTapeMachine(g, opts...) }, false},
		{"kiln", func(g *G.ExprGraph, opts ...G.VMOpt) G.VM { return kiln.NewMachine(g, opts...) }, false},
		{"lisp", func(g *G.ExprGraph, _ ...G.VMOpt) G.VM { return G.NewLispMachine(g) }, true},
		{"kiln-lisp", func(g *G.ExprGraph, _ ...G.VMOpt) G.VM { return kiln.NewLispMachine(g) }, true},
	} {
		for _, structure := range []string{"new", "known"} {
			b.Run(machine.name+"/"+structure, func(b *testing.B) {
				for b.Loop() {
					b.StopTimer()
					word := func() int { return rand.N(width) }
					if r := rand.New(rand.NewPCG(0, 0)); structure == "known" {
						word = func() int { return r.IntN(width) }
					}
					cost, w := sentence(weights, word)
					if !machine.lisp {
						if _, err := G.Grad(cost, w...); err != nil {
							b.Fatal(err)
						}
					}
					b.StartTimer()
					if err := machine.make(cost.Graph(), G.BindDualValues(w...)).RunAll(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
