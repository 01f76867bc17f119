package main

import (
	"errors"
	"fmt"

	G "gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	kiln "github.com/kiln/kiln/adapters/gorgonia"
)

// The machine's constructor and the training step are all that differs between the two.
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
		pixels := layers[0].inputs * max(layers[0].side*layers[0].side, 1)
		images := G.NewMatrix(g, G.Float32, G.WithName("images"), G.WithShape(batchSize, pixels))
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
		w := G.NodeFromAny(x.Graph(), tensor.New(tensor.WithShape(l.dims()...), tensor.WithBacking(l.weights)), G.WithName(fmt.Sprint("weights", i)))
		b := G.NodeFromAny(x.Graph(), matrix(l.bias, 1), G.WithName(fmt.Sprint("bias", i)))
		weights = append(weights, w, b)
		if l.side == 0 {
			x = G.Must(G.BroadcastAdd(G.Must(G.Mul(reshape(x, batchSize, l.inputs), w)), b, nil, []byte{0}))
			continue
		}
		ones := []int{1, 1}
		x = G.Must(G.Conv2d(reshape(x, batchSize, l.inputs, l.side, l.side), w, tensor.Shape{kernelSide, kernelSide}, ones, ones, ones))
		x = G.Must(G.BroadcastAdd(x, reshape(b, 1, l.outputs, 1, 1), nil, []byte{0, 2, 3}))
		x = G.Must(G.MaxPool2D(x, tensor.Shape{2, 2}, []int{0, 0}, []int{2, 2}))
	}
	return x, weights
}

func (m *gorgoniaModel) learn(images, targets []float32, rate float32) error {
	if err := errors.Join(G.Let(m.images, matrix(images, batchSize)), G.Let(m.targets, matrix(targets, batchSize))); err != nil {
		return err
	}
	G.WithLearnRate(float64(rate))(m.solver)
	return m.step()
}

func (m *gorgoniaModel) step() error {
	if machine, isKiln := m.trainer.(*kiln.Machine); isKiln {
		return machine.Train(m.solver, m.weights)
	}
	m.trainer.Reset()
	if err := m.trainer.RunAll(); err != nil {
		return err
	}
	return m.solver.Step(m.weights)
}

func (m *gorgoniaModel) scores(images []float32) ([]float32, error) {
	if err := G.Let(m.images, matrix(images, batchSize)); err != nil {
		return nil, err
	}
	m.predictor.Reset()
	if err := m.predictor.RunAll(); err != nil {
		return nil, err
	}
	return m.logits.Value().Data().([]float32), nil
}

func reshape(x *G.Node, dims ...int) *G.Node {
	if x.Shape().Eq(dims) {
		return x
	}
	return G.Must(G.Reshape(x, dims))
}

func matrix(flat []float32, rows int) *tensor.Dense {
	return tensor.New(tensor.WithShape(rows, len(flat)/rows), tensor.WithBacking(flat))
}
