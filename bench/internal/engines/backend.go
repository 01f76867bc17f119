package engines

import (
	"fmt"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/bench/internal/workload"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

var kilnTypes = map[workload.Type]layouts.DType{workload.F32: layouts.Float32, workload.F64: layouts.Float64, workload.BF16: layouts.BFloat16,
	workload.F16: layouts.Float16, workload.I32: layouts.Int32, workload.I8: layouts.Int8, workload.U8: layouts.Uint8}

// Backend is kiln with no host.
func Backend(weights Weights) Engine {
	return func(job *Job) (*Session, error) {
		p := job.Program
		g := graph.New()
		var inputs []*backend.Buffer
		position := map[workload.ID]int{}
		results := must(workload.Translate(p, withKilnQuantised(p, g, kilnRules(g, func(v *workload.Value, _ []*graph.Node) *graph.Node {
			shape := layouts.NewShape(kilnTypes[v.Type], v.Dims...)
			if v.Op == workload.Weight && weights == Constants && !p.Trains() {
				return g.Constant(must(graph.NewLiteral(shape, v.Data)))
			}
			buffer := must(backend.NewBuffer(shape))
			copy(buffer.Bytes(), v.Data)
			position[v.ID], inputs = len(inputs), append(inputs, buffer)
			return g.Parameter(fmt.Sprint(v.Op, v.ID), shape)
		})), p.Results()...))
		executable := must(backend.Compile(g, results, must(backend.ParseOptions(job.Options))))

		changing := inputs[position[0]].Bytes()
		updated := make([]**backend.Buffer, len(p.Updates))
		for i, u := range p.Updates {
			updated[i] = &inputs[position[u.Leaf]]
		}
		return &Session{compile: executable.Stats().CompileTime, call: func(head []byte, read func([]byte)) error {
			copy(changing, head)
			outputs, err := executable.Run(inputs...)
			if err != nil {
				return err
			}
			read(outputs[0].Bytes())
			outputs[0].Release()
			for i, input := range updated {
				(*input).Release()
				*input = outputs[1+i]
			}
			return nil
		}}, nil
	}
}

func window(v *workload.Value) nn.Window {
	return nn.Window{Size: v.Side, Stride: v.Stride, Before: v.Margin(), After: v.Margin()}
}

func convolution(v *workload.Value) nn.Convolution {
	return nn.Convolution{Input: workload.ChannelsFirst, Kernel: filtersFirst, Output: workload.ChannelsFirst,
		Windows: []nn.Window{window(v), window(v)}, ChannelGroups: v.Groups}
}

func pooling(v *workload.Value) []nn.Window {
	return []nn.Window{{Size: 1}, window(v), window(v), {Size: 1}}
}

func kilnRules(g *graph.Graph, leaf func(*workload.Value, []*graph.Node) *graph.Node) workload.Rules[*graph.Node] {
	type node = *graph.Node
	apply := func(op graph.Op) func(*workload.Value, []node) node {
		return func(_ *workload.Value, args []node) node { return graph.Apply(op, args...) }
	}
	return workload.Rules[node]{
		workload.Input:   leaf,
		workload.Weight:  leaf,
		workload.State:   leaf,
		workload.Scalar:  func(v *workload.Value, _ []node) node { return g.Scalar(kilnTypes[v.Type], v.Number) },
		workload.Add:     apply(graph.OpAdd),
		workload.Sub:     apply(graph.OpSub),
		workload.Mul:     apply(graph.OpMul),
		workload.Div:     apply(graph.OpDiv),
		workload.Sqrt:    apply(graph.OpSqrt),
		workload.Tanh:    apply(graph.OpTanh),
		workload.Sigmoid: apply(graph.OpLogistic),
		workload.ReLU:    unary(nn.Relu),
		workload.GELU:    unary(nn.Gelu),
		workload.SiLU:    unary(nn.Silu),
		workload.ReLUGrad: binary(func(gradient, y node) node {
			zero := graph.ScalarLike(y, 0)
			return graph.Select(graph.Apply(graph.OpLess, zero, y), gradient, zero)
		}),
		workload.Softmax: func(v *workload.Value, args []node) node { return nn.Softmax(args[0], lastAxis(v)) },
		workload.RowMean: func(v *workload.Value, args []node) node {
			return graph.Reshape(nn.Mean(args[0], lastAxis(v)), v.Dims...)
		},
		workload.Sum:    func(v *workload.Value, args []node) node { return graph.Reduce(graph.OpAdd, args[0], v.Axes...) },
		workload.ArgMax: unary(func(x node) node { return nn.ArgMax(x, 1) }),
		workload.Positive: unary(func(x node) node {
			return graph.Convert(graph.Apply(graph.OpLess, graph.ScalarLike(x, 0), x), x.Shape.DType)
		}),
		workload.Slice: func(v *workload.Value, args []node) node {
			return graph.Slice(args[0], v.Axes, []int{v.Axes[0] + v.Dims[0], v.Axes[1] + v.Dims[1]}, nil)
		},
		workload.Pad: unary(func(x node) node {
			zero := graph.ScalarLike(x, 0)
			return graph.Pad(graph.Pad(x, zero, 0, 1, 1), zero, 1, 1, 1)
		}),
		workload.Concat:     func(_ *workload.Value, args []node) node { return graph.Concat(1, args...) },
		workload.MeanSquare: unary(func(x node) node { return nn.Mean(graph.Mul(x, x), ints.Below(x.Shape.Rank())...) }),
		workload.Reshape:    func(v *workload.Value, args []node) node { return graph.Reshape(args[0], v.Dims...) },
		workload.Transpose:  func(v *workload.Value, args []node) node { return graph.Transpose(args[0], v.Axes...) },
		workload.MatMul: func(v *workload.Value, args []node) node {
			last := lastAxis(v)
			batch := ints.Below(last - 1)
			return graph.Dot(args[0], []int{last}, batch, args[1], []int{last - 1}, batch)
		},
		workload.Conv: func(v *workload.Value, args []node) node {
			return graph.Add(nn.Convolve(args[0], args[1], convolution(v)), args[2])
		},
		workload.ConvImageGrad: func(v *workload.Value, args []node) node {
			return nn.ConvolveInputGradient(v.Dims, args[0], args[1], convolution(v))
		},
		workload.ConvFilterGrad: func(v *workload.Value, args []node) node {
			return nn.ConvolveKernelGradient(args[0], v.Dims, args[1], convolution(v))
		},
		workload.MaxPool: func(v *workload.Value, args []node) node { return nn.ReduceWindow(graph.OpMax, args[0], pooling(v)) },
		workload.MaxPoolGrad: func(v *workload.Value, args []node) node {
			return nn.SelectAndScatter(graph.OpMax, args[0], args[1], pooling(v))
		},
		workload.MeanPool: unary(func(x node) node { return nn.Mean(x, 1, 2) }),
		workload.Gather:   binary(graph.TakeRows),
		workload.ScatterSum: func(v *workload.Value, args []node) node {
			zeros := graph.Broadcast(graph.ScalarLike(args[0], 0), v.Dims...)
			return graph.Scatter(graph.OpAdd, zeros, args[1], args[0], graph.Rows(v.Dims...))
		},
		workload.RMSNorm: func(v *workload.Value, args []node) node {
			return graph.Mul(nn.RMSNorm(args[0], v.Number, lastAxis(v)), args[1])
		},
		workload.LayerNorm: func(v *workload.Value, args []node) node {
			y := nn.LayerNorm(args[0], v.Number, lastAxis(v))
			if len(args) == 1 {
				return y
			}
			return graph.Add(graph.Mul(y, args[1]), args[2])
		},
	}
}
