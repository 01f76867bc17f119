package engines

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	_ "github.com/gomlx/compute/gobackend" // registers "go"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/gomlx/gomlx/ml/layers/activation"
	"github.com/gomlx/gomlx/ml/layers/attention"
	"github.com/gomlx/gomlx/ml/layers/kan"
	"github.com/gomlx/gomlx/ml/model"
	"github.com/gomlx/gomlx/ml/nn"
	"github.com/gomlx/gomlx/ml/train/optimizer"

	_ "github.com/kiln/kiln/adapters/gomlx" // registers "kiln"
	"github.com/kiln/kiln/bench/internal/workload"
)

var gomlxTypes = map[workload.Type]dtypes.DType{
	workload.F32:  dtypes.Float32,
	workload.F64:  dtypes.Float64,
	workload.BF16: dtypes.BFloat16,
	workload.F16:  dtypes.Float16,
	workload.I8:   dtypes.Int8,
	workload.U8:   dtypes.Uint8,
	workload.I32:  dtypes.Int32,
}

// KilnGoMLX is kiln as GoMLX's backend. It gets attention as primitive operations.
func KilnGoMLX(weights Weights) Engine {
	return func(job *Job) (*Session, error) {
		return gomlxSession(job.Program, "kiln:"+job.Options, weights, gomlxRules()), nil
	}
}

// GoMLX is GoMLX's own Go backend, with constant weights.
func GoMLX(job *Job) (*Session, error) {
	rules := gomlxRules()
	rules[workload.Attention] = func(_ *workload.Value, args []*graph.Node) *graph.Node {
		output, _ := attention.Core(args[0], args[1], args[2], attention.LayoutBHSD, attention.CoreOptions{})
		return output
	}
	return gomlxSession(job.Program, "go", Constants, rules), nil
}

func gomlxSession(p *workload.Program, config string, weights Weights, rules workload.Rules[*graph.Node]) *Session {
	backend := must(compute.NewWithConfig(config))
	store := model.NewStore()
	var inputs []any
	position, variables := map[workload.ID]int{}, map[workload.ID]*model.Variable{}
	for _, v := range p.Values {
		switch v.Op {
		case workload.Input:
			position[v.ID], inputs = len(inputs), append(inputs, must(tensors.FromRaw(backend, 0, gomlxShape(v), v.Data)))
		case workload.Weight:
			tensor := must(tensors.FromRaw(backend, 0, gomlxShape(v), v.Data))
			variables[v.ID] = must(store.CreateVariable(cmp.Or(v.Name, fmt.Sprint("/weight", v.ID)), tensor))
		}
	}
	exec := model.MustNewExec(backend, store, func(scope *model.Scope, nodes []*graph.Node) *graph.Node {
		g := nodes[0].Graph()
		rules[workload.Input] = func(v *workload.Value, _ []*graph.Node) *graph.Node { return nodes[position[v.ID]] }
		rules[workload.Weight] = func(v *workload.Value, _ []*graph.Node) *graph.Node { return variables[v.ID].NodeValue(g) }
		rules[workload.Scalar] = func(v *workload.Value, _ []*graph.Node) *graph.Node {
			return graph.Scalar(g, gomlxTypes[v.Type], v.Number)
		}
		rules[workload.SplineLayer] = func(v *workload.Value, args []*graph.Node) *graph.Node {
			return kan.New(scope.In("%s", v.Name), args[0], v.Dims[1]).Activation(activation.TypeSwish).Done()
		}
		output := must(workload.Translate(p, withGoMLXQuantised(p, rules), p.Output))[0]
		if p.Trains() {
			optimizer.Adam().LearningRate(p.Adam.Rate).Betas(p.Adam.Beta1, p.Adam.Beta2).
				Epsilon(p.Adam.Epsilon).Done().UpdateGraph(scope, g, output)
		}
		return output
	})
	if weights == Constants && !p.Trains() {
		exec.DonateStore()
	}
	changing := inputs[0].(*tensors.Tensor)
	return &Session{call: func(head []byte, read func([]byte)) error {
		if err := changing.MutableBytes(func(data []byte) { copy(data, head) }); err != nil {
			return err
		}
		output, err := exec.Call1(inputs...)
		if err != nil {
			return err
		}
		return errors.Join(output.ConstBytes(read), output.FinalizeAll())
	}}
}

func gomlxShape(v *workload.Value) shapes.Shape { return shapes.Make(gomlxTypes[v.Type], v.Dims...) }

func gomlxRules() workload.Rules[*graph.Node] {
	type node = *graph.Node
	broadcasting := func(f func(x, y node) node) func(*workload.Value, []node) node {
		return binary(func(x, y node) node {
			if !y.IsScalar() {
				y = graph.ExpandLeftToRank(y, x.Rank())
			}
			return f(x, y)
		})
	}
	margins := func(v *workload.Value) [][2]int { return [][2]int{{v.Margin(), v.Margin()}, {v.Margin(), v.Margin()}} }
	dense := func(then activation.Type) func(*workload.Value, []node) node {
		return func(_ *workload.Value, args []node) node {
			return nn.Dense(args[0], args[1], args[2], compute.DenseLayoutInputOutputs, then)
		}
	}
	return workload.Rules[node]{
		workload.Add:        broadcasting(graph.Add),
		workload.Sub:        broadcasting(graph.Sub),
		workload.Mul:        broadcasting(graph.Mul),
		workload.Div:        broadcasting(graph.Div),
		workload.Sqrt:       unary(graph.Sqrt),
		workload.Tanh:       unary(graph.Tanh),
		workload.Sigmoid:    unary(graph.Sigmoid),
		workload.ReLU:       unary(activation.Relu),
		workload.GELU:       unary(activation.Gelu),
		workload.SiLU:       unary(activation.Swish),
		workload.Softmax:    unary(func(x node) node { return graph.Softmax(x, -1) }),
		workload.MeanSquare: unary(func(x node) node { return graph.ReduceAllMean(graph.Square(x)) }),
		workload.Reshape:    func(v *workload.Value, args []node) node { return graph.Reshape(args[0], v.Dims...) },
		workload.Transpose:  func(v *workload.Value, args []node) node { return graph.TransposeAllAxes(args[0], v.Axes...) },
		workload.MatMul:     binary(graph.MatMul),
		workload.Dense:      dense(activation.TypeNone),
		workload.DenseReLU:  dense(activation.TypeRelu),
		workload.RMSNorm: func(v *workload.Value, args []node) node {
			return nn.RMSNorm(args[0], args[1], []int{lastAxis(v)}, v.Number, 0, dtypes.InvalidDType)
		},
		workload.LayerNorm: func(v *workload.Value, args []node) node {
			args = append(args, nil, nil)
			return nn.LayerNorm(args[0], []int{lastAxis(v)}, v.Number, args[1], args[2], nil)
		},
		workload.Conv: func(v *workload.Value, args []node) node {
			y := graph.Convolve(args[0], args[1]).Strides(v.Stride).PaddingPerDim(margins(v)).ChannelGroupCount(v.Groups).Done()
			return graph.Add(y, graph.ExpandLeftToRank(args[2], y.Rank()))
		},
		workload.MaxPool: func(v *workload.Value, args []node) node {
			return graph.MaxPool(args[0]).Window(v.Side).Strides(v.Stride).PaddingPerDim(margins(v)).Done()
		},
		workload.Sum:    func(v *workload.Value, args []node) node { return graph.ReduceSum(args[0], v.Axes...) },
		workload.ArgMax: unary(func(x node) node { return graph.ArgMax(x, 1) }),
		workload.Slice: func(v *workload.Value, args []node) node {
			return graph.Slice(args[0], graph.AxisRange(v.Axes[0], v.Axes[0]+v.Dims[0]), graph.AxisRange(v.Axes[1], v.Axes[1]+v.Dims[1]))
		},
		workload.Pad: unary(func(x node) node {
			rim := compute.PadAxis{Start: 1, End: 1}
			return graph.Pad(x, graph.ScalarZero(x.Graph(), x.DType()), rim, rim)
		}),
		workload.Concat:   func(_ *workload.Value, args []node) node { return graph.Concatenate(args, 1) },
		workload.MeanPool: unary(func(x node) node { return graph.ReduceMean(x, 1, 2) }),
		workload.Gather:   binary(func(rows, ids node) node { return graph.Gather(rows, graph.ExpandAxes(ids, -1)) }),
		workload.ScatterSum: func(v *workload.Value, args []node) node {
			return graph.Scatter(graph.ExpandAxes(args[1], -1), args[0], gomlxShape(v), false, false)
		},
	}
}
