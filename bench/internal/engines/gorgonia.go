package engines

import (
	"fmt"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	kiln "github.com/kiln/kiln/adapters/gorgonia"
	"github.com/kiln/kiln/bench/internal/workload"
	"github.com/kiln/kiln/layouts"
)

// gorgoniaModel is a program as a Gorgonia graph, whose images are in NCHW.
type gorgoniaModel struct {
	graph    *gorgonia.ExprGraph
	output   *gorgonia.Node
	weights  gorgonia.Nodes
	changing []byte

	// If it trains:
	options []gorgonia.VMOpt
	solver  gorgonia.Solver
	trained []gorgonia.ValueGrad
}

// KilnGorgonia is kiln as Gorgonia's machine, with frozen weights or the compiled solver.
func KilnGorgonia(job *Job) (*Session, error) {
	m := newGorgoniaModel(job.Program)
	machine := kiln.NewMachine(m.graph, append(m.options, kiln.WithOptions(job.Options), kiln.Frozen(m.weights...))...)
	if m.solver == nil {
		return m.session(m.stockRun(machine)), nil
	}
	return m.session(func() error { return machine.Train(m.solver, m.trained) }), nil
}

// KilnGorgoniaStock is kiln in a program of which only the machine's constructor has changed.
func KilnGorgoniaStock(job *Job) (*Session, error) {
	m := newGorgoniaModel(job.Program)
	return m.session(m.stockRun(kiln.NewMachine(m.graph, append(m.options, kiln.WithOptions(job.Options))...))), nil
}

// Tape is Gorgonia's tape machine.
func Tape(job *Job) (*Session, error) {
	m := newGorgoniaModel(job.Program)
	return m.session(m.stockRun(gorgonia.NewTapeMachine(m.graph, m.options...))), nil
}

func (m *gorgoniaModel) stockRun(machine gorgonia.VM) func() error {
	return func() error {
		machine.Reset()
		if err := machine.RunAll(); err != nil || m.solver == nil {
			return err
		}
		return m.solver.Step(m.trained)
	}
}

func (m *gorgoniaModel) session(run func() error) *Session {
	return &Session{call: func(head []byte, read func([]byte)) error {
		copy(m.changing, head)
		if err := run(); err != nil {
			return err
		}
		switch output := m.output.Value().(type) {
		case *gorgonia.F32:
			read(layouts.Bytes([]float32{float32(*output)}))
		case *gorgonia.F64:
			read(layouts.Bytes([]float64{float64(*output)}))
		default:
			read(output.(*tensor.Dense).Raw)
		}
		return nil
	}}
}

var gorgoniaTypes = map[workload.Type]tensor.Dtype{workload.F32: tensor.Float32, workload.F64: tensor.Float64}

// InGorgonia reports whether Gorgonia can build a program.
func InGorgonia(p *workload.Program) (can bool) {
	defer func() { can = recover() == nil }()
	return newGorgoniaModel(p) != nil
}

func newGorgoniaModel(p *workload.Program) *gorgoniaModel {
	m := &gorgoniaModel{graph: gorgonia.NewGraph()}
	hasImages := p.Has(workload.Conv)
	m.output = must(workload.Translate(p, gorgoniaRules(func(v *workload.Value, _ []*gorgonia.Node) *gorgonia.Node {
		return m.leaf(v, hasImages && len(v.Dims) == 4)
	}), p.Output))[0]
	if hasImages && m.output.Dims() == 4 {
		m.output = must(gorgonia.Transpose(m.output, 0, 2, 3, 1))
	}
	if p.Trains() {
		must(gorgonia.Grad(m.output, m.weights...))
		m.options, m.trained = []gorgonia.VMOpt{gorgonia.BindDualValues(m.weights...)}, gorgonia.NodesToValueGrads(m.weights)
		m.solver = gorgonia.NewAdamSolver(gorgonia.WithLearnRate(p.Adam.Rate),
			gorgonia.WithBeta1(p.Adam.Beta1), gorgonia.WithBeta2(p.Adam.Beta2), gorgonia.WithEps(p.Adam.Epsilon))
	}
	return m
}

func (m *gorgoniaModel) leaf(v *workload.Value, isImage bool) *gorgonia.Node {
	dtype, found := gorgoniaTypes[v.Type]
	if !found {
		panic(fmt.Errorf("there is no %s in Gorgonia", v.Type))
	}
	t := tensor.New(tensor.Of(dtype), tensor.WithShape(v.Dims...))
	copy(t.Raw, v.Data)
	if isImage {
		order := workload.ChannelsFirst
		if v.Op == workload.Weight {
			order = filtersFirst
		}
		moved := must(tensor.Transpose(t, order...)).(*tensor.Dense)
		t = tensor.New(tensor.WithShape(moved.Shape()...), tensor.WithBacking(moved.Data()))
	}
	leaf := gorgonia.NodeFromAny(m.graph, t, gorgonia.WithName(fmt.Sprint(v.Op, v.ID)))
	if v.ID == 0 {
		m.changing = t.Raw
	} else if v.Op == workload.Weight {
		m.weights = append(m.weights, leaf)
	}
	return leaf
}

func gorgoniaRules(leaf func(*workload.Value, []*gorgonia.Node) *gorgonia.Node) workload.Rules[*gorgonia.Node] {
	type node = *gorgonia.Node
	apply := func(f func(x node) (node, error)) func(*workload.Value, []node) node {
		return unary(func(x node) node { return must(f(x)) })
	}
	broadcasting := func(f func(x, y node) (node, error)) func(*workload.Value, []node) node {
		return binary(func(x, y node) node {
			if y.Dims() == 1 { // along the features, or the channels
				shape := slices.Repeat(tensor.Shape{1}, x.Dims())
				shape[1] = y.Shape()[0]
				y = must(gorgonia.Reshape(y, shape))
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
	twice := func(n int) []int { return []int{n, n} }
	return workload.Rules[node]{
		workload.Input:  leaf,
		workload.Weight: leaf,
		workload.Scalar: func(v *workload.Value, _ []node) node {
			if v.Type == workload.F32 {
				return gorgonia.NewConstant(float32(v.Number))
			}
			return gorgonia.NewConstant(v.Number)
		},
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
		workload.Conv: func(v *workload.Value, args []node) node {
			if v.Groups > 1 {
				panic("there is no depthwise convolution in Gorgonia")
			}
			y := must(gorgonia.Conv2d(args[0], args[1], twice(v.Side), twice(v.Margin()), twice(v.Stride), twice(1)))
			return broadcasting(gorgonia.Add)(v, []node{y, args[2]})
		},
		workload.MaxPool: func(v *workload.Value, args []node) node {
			return must(gorgonia.MaxPool2D(args[0], twice(v.Side), twice(v.Margin()), twice(v.Stride)))
		},
		workload.MeanPool: func(v *workload.Value, args []node) node {
			pixels := args[0].Shape()[2] * args[0].Shape()[3]
			return must(gorgonia.Mean(must(gorgonia.Reshape(args[0], append(slices.Clone(v.Dims), pixels))), 2))
		},
		workload.Reshape: func(v *workload.Value, args []node) node { return must(gorgonia.Reshape(args[0], v.Dims)) },
		workload.Transpose: func(v *workload.Value, args []node) node {
			if len(v.Axes) == 2 {
				return must(gorgonia.Transpose(args[0]))
			}
			if !slices.Equal(v.Axes, workload.ChannelsFirst) {
				panic("the benchmark has no transpose for this engine, but of a matrix or from NHWC to NCHW")
			}
			return args[0]
		},
		workload.Sum:        func(v *workload.Value, args []node) node { return must(gorgonia.Sum(args[0], v.Axes...)) },
		workload.MeanSquare: unary(func(x node) node { return must(gorgonia.Mean(must(gorgonia.Square(x)))) }),
		workload.MatMul:     binary(func(x, y node) node { return must(gorgonia.Mul(x, y)) }),
	}
}
