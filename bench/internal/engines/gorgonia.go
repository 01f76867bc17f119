package engines

import (
	"fmt"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	kiln "github.com/kiln/kiln/adapters/gorgonia"
	"github.com/kiln/kiln/bench/internal/workload"
	"github.com/kiln/kiln/layouts"
)

// KilnGorgonia is kiln as Gorgonia's machine.
func KilnGorgonia(job *Job) (*Session, error) {
	return gorgoniaSession(job.Program, func(g *gorgonia.ExprGraph, opts ...gorgonia.VMOpt) gorgonia.VM {
		return kiln.NewMachine(g, append(opts, kiln.WithOptions(job.Options))...)
	})
}

// Tape is Gorgonia's tape machine.
func Tape(job *Job) (*Session, error) {
	return gorgoniaSession(job.Program, func(g *gorgonia.ExprGraph, opts ...gorgonia.VMOpt) gorgonia.VM {
		return gorgonia.NewTapeMachine(g, opts...)
	})
}

func gorgoniaSession(p *workload.Program, newMachine func(*gorgonia.ExprGraph, ...gorgonia.VMOpt) gorgonia.VM) (*Session, error) {
	if p.Precision != workload.F32 {
		return nil, fmt.Errorf("there is no %s in Gorgonia", p.Precision)
	}
	g := gorgonia.NewGraph()
	var weights gorgonia.Nodes
	var changing []byte
	output := must(workload.Translate(p, gorgoniaRules(func(v *workload.Value, _ []*gorgonia.Node) *gorgonia.Node {
		// A copy, since the solver writes to it.
		flat := append([]float32(nil), layouts.Elements[float32](v.Data)...)
		leaf := gorgonia.NodeFromAny(g, tensor.New(tensor.WithShape(v.Dims...), tensor.WithBacking(flat)),
			gorgonia.WithName(fmt.Sprint(v.Op, v.ID)))
		if v.ID == 0 {
			changing = layouts.Bytes(flat)
		} else if v.Op == workload.Weight {
			weights = append(weights, leaf)
		}
		return leaf
	}), p.Output))[0]

	var opts []gorgonia.VMOpt
	step := func() error { return nil }
	if p.Trains() {
		must(gorgonia.Grad(output, weights...))
		opts = append(opts, gorgonia.BindDualValues(weights...))
		model := gorgonia.NodesToValueGrads(weights)
		solver := gorgonia.NewAdamSolver(gorgonia.WithLearnRate(p.Adam.Rate),
			gorgonia.WithBeta1(p.Adam.Beta1), gorgonia.WithBeta2(p.Adam.Beta2), gorgonia.WithEps(p.Adam.Epsilon))
		step = func() error { return solver.Step(model) }
	}
	machine := newMachine(g, opts...)
	return &Session{call: func(head []byte, read func([]byte)) error {
		copy(changing, head)
		defer machine.Reset()
		if err := machine.RunAll(); err != nil {
			return err
		}
		switch data := output.Value().Data().(type) {
		case float32:
			read(layouts.Bytes([]float32{data}))
		default:
			read(layouts.Bytes(data.([]float32)))
		}
		return step()
	}}, nil
}

func gorgoniaRules(leaf func(*workload.Value, []*gorgonia.Node) *gorgonia.Node) workload.Rules[*gorgonia.Node] {
	type node = *gorgonia.Node
	apply := func(f func(x node) (node, error)) func(*workload.Value, []node) node {
		return unary(func(x node) node { return must(f(x)) })
	}
	broadcasting := func(f func(x, y node) (node, error)) func(*workload.Value, []node) node {
		return binary(func(x, y node) node {
			if y.Dims() == 1 {
				y = must(gorgonia.Reshape(y, tensor.Shape{1, y.Shape()[0]}))
			}
			var repeated []byte
			for axis, n := range y.Shape() {
				if n != x.Shape()[axis] {
					repeated = append(repeated, byte(axis))
				}
			}
			x, y, err := gorgonia.Broadcast(x, y, gorgonia.NewBroadcastPattern(nil, repeated))
			return must(f(x, must(y, err)))
		})
	}
	return workload.Rules[node]{
		workload.Input:   leaf,
		workload.Weight:  leaf,
		workload.Scalar:  func(v *workload.Value, _ []node) node { return gorgonia.NewConstant(float32(v.Number)) },
		workload.Add:     broadcasting(gorgonia.Add),
		workload.Sub:     broadcasting(gorgonia.Sub),
		workload.Mul:     broadcasting(gorgonia.HadamardProd),
		workload.Div:     broadcasting(gorgonia.HadamardDiv),
		workload.Sqrt:    apply(gorgonia.Sqrt),
		workload.Tanh:    apply(gorgonia.Tanh),
		workload.Sigmoid: apply(gorgonia.Sigmoid),
		workload.ReLU:    apply(gorgonia.Rectify),
		workload.Softmax: unary(func(x node) node { return must(gorgonia.SoftMax(x)) }),
		workload.RowMean: func(v *workload.Value, args []node) node {
			return must(gorgonia.Reshape(must(gorgonia.Mean(args[0], lastAxis(v))), v.Dims))
		},
		workload.MeanSquare: unary(func(x node) node { return must(gorgonia.Mean(must(gorgonia.Square(x)))) }),
		workload.MatMul:     binary(func(x, y node) node { return must(gorgonia.Mul(x, y)) }),
	}
}
