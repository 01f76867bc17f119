package main

import (
	"fmt"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	kiln "github.com/kiln/kiln/adapters/gorgonia"
)

// The machine's constructor is all that differs between the two.
var gorgoniaEngines = []engine{
	{"gorgonia", "kiln", gorgoniaOn(kiln.NewMachine)},
	{"gorgonia", "tape machine", gorgoniaOn(G.NewTapeMachine)},
}

type gorgoniaModel struct {
	images, targets, logits *G.Node
	weights                 []G.ValueGrad
	trainer, predictor      G.VM
	solver                  G.Solver
}

func gorgoniaOn[Machine G.VM](newMachine func(*G.ExprGraph, ...G.VMOpt) Machine) func([]layer) (classifier, error) {
	return func(layers []layer) (classifier, error) {
		g := G.NewGraph()
		images := G.NewMatrix(g, G.Float32, G.WithName("images"), G.WithShape(batchSize, layers[0].inputs))
		logits, weights := gorgoniaLayers(images, layers)

		targets := G.NewMatrix(g, G.Float32, G.WithName("targets"), G.WithShape(logits.Shape()...))
		likelihoods := G.Must(G.HadamardProd(G.Must(G.LogSoftMax(logits)), targets))
		cost := G.Must(G.Neg(G.Must(G.Mean(G.Must(G.Sum(likelihoods, 1))))))
		if _, err := G.Grad(cost, weights...); err != nil {
			return nil, err
		}
		return &gorgoniaModel{
			images: images, targets: targets, logits: logits,
			weights:   G.NodesToValueGrads(weights),
			trainer:   newMachine(g, G.BindDualValues(weights...)),
			predictor: newMachine(g.SubgraphRoots(logits)),
			solver:    G.NewAdamSolver(),
		}, nil
	}
}

func gorgoniaLayers(x *G.Node, layers []layer) (logits *G.Node, weights G.Nodes) {
	for i, l := range layers {
		if i > 0 {
			x = G.Must(G.Rectify(x))
		}
		w := G.NodeFromAny(x.Graph(), matrix(l.weights, l.inputs), G.WithName(fmt.Sprint("weights", i)))
		b := G.NodeFromAny(x.Graph(), matrix(l.bias, 1), G.WithName(fmt.Sprint("bias", i)))
		x = G.Must(G.BroadcastAdd(G.Must(G.Mul(x, w)), b, nil, []byte{0}))
		weights = append(weights, w, b)
	}
	return x, weights
}

func (m *gorgoniaModel) learn(images, targets []float32, rate float32) error {
	if err := G.Let(m.targets, matrix(targets, batchSize)); err != nil {
		return err
	}
	if err := m.run(m.trainer, images); err != nil {
		return err
	}
	G.WithLearnRate(float64(rate))(m.solver)
	return m.solver.Step(m.weights)
}

func (m *gorgoniaModel) scores(images []float32) ([]float32, error) {
	if err := m.run(m.predictor, images); err != nil {
		return nil, err
	}
	return m.logits.Value().Data().([]float32), nil
}

func (m *gorgoniaModel) run(machine G.VM, images []float32) error {
	if err := G.Let(m.images, matrix(images, batchSize)); err != nil {
		return err
	}
	machine.Reset()
	return machine.RunAll()
}

func matrix(flat []float32, rows int) *tensor.Dense {
	return tensor.New(tensor.WithShape(rows, len(flat)/rows), tensor.WithBacking(flat))
}
