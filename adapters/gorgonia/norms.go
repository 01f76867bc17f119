package kiln

// Gorgonia's norm ops only standardise: the scale and the bias are nodes of their
// own. Their gradient ops work the moments out again, and the compiler shares them.

import (
	"gorgonia.org/gorgonia"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
)

const channelAxis = 1

// moments are a mean and a variance for each channel.
type moments struct{ mean, variance *graph.Node }

// batchNorm is a BatchNormOp and the operand that it standardises.
type batchNorm struct {
	call
	state        *gorgonia.BatchNormOp
	vector       *form // of a moment
	x, one, zero *graph.Node
	epsilon      float64
	training     bool
}

func withBatchNorm(translate func(batchNorm) *graph.Node) func(call) *graph.Node {
	return func(c call) *graph.Node {
		state, isForward := c.op.(*gorgonia.BatchNormOp)
		if !isForward {
			state = field[*gorgonia.BatchNormOp](c.op, "BatchNormOp")
		}
		x, training := c.args[0], address[bool](state, "training")
		channels := x.Shape.Dims[channelAxis]
		vector, err := newForm(c.node.Dtype(), channels)
		if err != nil {
			return c.fail(c.node, err)
		}
		filled := func(value float64) *graph.Node { return graph.Broadcast(graph.ScalarLike(x, value), channels) }
		return translate(batchNorm{c, state, vector, x, filled(1), filled(0),
			field[float64](state, "epsilon"), watch(c.compiler, func() bool { return *training })})
	}
}

func (b batchNorm) forward() *graph.Node {
	running := b.running()
	if !b.training {
		return nn.BatchNorm(b.x, b.one, b.zero, running.mean, running.variance, b.epsilon, channelAxis)
	}
	y, mean, variance := nn.BatchNormTraining(b.x, b.one, b.zero, b.epsilon, channelAxis)
	if y.Err() != nil {
		return y
	}
	// Gorgonia's momentum weights the new batch, whose variance is the unbiased one.
	momentum, count := field[float64](b.state, "momentum"), float64(b.x.Shape.Size()/b.one.Shape.Size())
	meanTensor, varianceTensor := b.state.Stats()
	update := func(into gorgonia.Value, old, batch *graph.Node, weight float64) *graph.Node {
		next := graph.Add(graph.Mul(batch, graph.ScalarLike(batch, weight)), graph.Mul(old, graph.ScalarLike(old, 1-momentum)))
		b.deliver(b.addOutput(next), func(data []byte) error {
			b.vector.store(into, data)
			return nil
		})
		return next
	}
	b.statistics[b.state] = moments{
		update(meanTensor, running.mean, mean, momentum),
		update(varianceTensor, running.variance, variance, momentum*count/max(count-1, 1)),
	}
	return y
}

func (b batchNorm) gradient() *graph.Node {
	dy := b.aligned()[1]
	if !b.training {
		return nn.BatchNorm(dy, b.one, b.zero, b.zero, b.running().variance, b.epsilon, channelAxis)
	}
	_, mean, variance := nn.BatchNormTraining(b.x, b.one, b.zero, b.epsilon, channelAxis)
	dx, _, _ := nn.BatchNormGradient(b.x, b.one, mean, variance, dy, b.epsilon, channelAxis)
	return dx
}

// running returns the op's statistics. Every run reads them, as SetStats may have changed them.
func (b batchNorm) running() moments {
	if _, found := b.statistics[b.state]; !found {
		mean, variance := b.state.Stats()
		b.statistics[b.state] = moments{
			b.parameter(b.vector, "the running mean of "+describe(b.node), func() gorgonia.Value { return mean }),
			b.parameter(b.vector, "the running variance of "+describe(b.node), func() gorgonia.Value { return variance }),
		}
	}
	return b.statistics[b.state]
}

func groupNorm(c call) *graph.Node { return rowNorm(c).Apply(groups(c, c.args[0])) }

func groupNormGradient(c call) *graph.Node {
	dx, _, _ := rowNorm(c).Gradient(groups(c, c.args[0]), groups(c, c.aligned()[1]))
	return dx
}

func rowNorm(c call) nn.Norm {
	return nn.Norm{Axes: []int{1}, Epsilon: field[float64](c.op, "epsilon")}
}

// groups returns x with a row for each group of each sample's channels.
func groups(c call, x *graph.Node) *graph.Node {
	count, dims := field[int](c.op, "numGroups"), c.shape.Dims
	if len(dims) <= channelAxis || count < 1 || dims[channelAxis]%count != 0 {
		return graph.Errorf("group norm", []*graph.Node{x}, "its channels do not divide into %d groups", count)
	}
	return graph.Reshape(x, dims[0]*count, c.shape.Size()/(dims[0]*count))
}
