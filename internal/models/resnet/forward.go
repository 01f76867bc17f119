package resnet

import (
	"fmt"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors/images"
	"github.com/gomlx/gomlx/ml/layers/activation"
	"github.com/gomlx/gomlx/ml/model"
	"github.com/gomlx/gomlx/ml/nn"
)

// pass builds the network. It is ordinary GoMLX, with the channels first as in PyTorch.
type pass struct {
	config
	scope *model.Scope
	graph *graph.Graph
}

// forward takes RGBA pixels, and returns the probability of each class.
func (c config) forward(scope *model.Scope, pixels *graph.Node) *graph.Node {
	p := pass{c, scope, pixels.Graph()}
	x := graph.TransposeAllAxes(graph.ConvertDType(graph.SliceAxis(pixels, 3, graph.AxisRange(0, 3)), dtypes.Float32), 0, 3, 1, 2)
	mean, deviation := graph.Const(p.graph, []float32{0.485, 0.456, 0.406}), graph.Const(p.graph, []float32{0.229, 0.224, 0.225})
	x = graph.Div(graph.Sub(graph.DivScalar(x, 255), perChannel(mean)), perChannel(deviation))

	x = activation.Relu(p.convolve("resnet.embedder.embedder", x, 2))
	x = graph.MaxPool(x).ChannelsAxis(images.ChannelsFirst).Window(3).Strides(2).PaddingPerDim([][2]int{{1, 1}, {1, 1}}).Done()
	for stage, depth := range c.Depths {
		for i := range depth {
			stride := 1
			if i == 0 && (stage > 0 || c.ShrinkFirst) {
				stride = 2
			}
			x = p.block(fmt.Sprintf("resnet.encoder.stages.%d.layers.%d.", stage, i), x, stride)
		}
	}
	return graph.Softmax(nn.Dense(graph.ReduceMean(x, 2, 3), p.weight("classifier.1.weight"), p.weight("classifier.1.bias"), compute.DenseLayoutOutputsInput), -1)
}

func (p pass) block(name string, x *graph.Node, stride int) *graph.Node {
	strides := []int{stride, 1}
	switch {
	case p.Layers == "basic":
	case p.ShrinkEarly:
		strides = []int{stride, 1, 1}
	default:
		strides = []int{1, stride, 1}
	}
	y := x
	if p.scope.GetVariable(name+"shortcut.convolution.weight") != nil {
		x = p.convolve(name+"shortcut", x, stride)
	}
	for i, stride := range strides {
		if y = p.convolve(fmt.Sprint(name, "layer.", i), y, stride); i == len(strides)-1 {
			y = graph.Add(y, x)
		}
		y = activation.Relu(y)
	}
	return y
}

// convolve applies a convolution and its batch norm.
func (p pass) convolve(name string, x *graph.Node, stride int) *graph.Node {
	kernel := p.weight(name + ".convolution.weight")
	margin := kernel.Shape().Dim(-1) / 2
	x = graph.Convolve(x, kernel).ChannelsAxis(images.ChannelsFirst).Strides(stride).PaddingPerDim([][2]int{{margin, margin}, {margin, margin}}).Done()
	norm := func(part string) *graph.Node { return perChannel(p.weight(name + ".normalization." + part)) }
	gain := graph.Div(norm("weight"), graph.Sqrt(graph.AddScalar(norm("running_var"), 1e-5)))
	return graph.Add(graph.Mul(x, gain), graph.Sub(norm("bias"), graph.Mul(norm("running_mean"), gain)))
}

func perChannel(x *graph.Node) *graph.Node { return graph.Reshape(x, 1, -1, 1, 1) }

// weight panics with an error, as GoMLX's ops do, which the call then returns.
func (p pass) weight(name string) *graph.Node {
	v := p.scope.GetVariable(name)
	if v == nil {
		panic(fmt.Errorf("the checkpoint has no tensor %s", name))
	}
	return graph.ConvertDType(v.NodeValue(p.graph), dtypes.Float32)
}
