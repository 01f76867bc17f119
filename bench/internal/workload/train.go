package workload

import (
	"errors"
	"fmt"
)

// Adam holds the settings of the optimiser.
type Adam struct{ Rate, Beta1, Beta2, Epsilon float64 }

// classes is the number of outputs of cnn, lstm and transformer.
const classes = 10

// train is one step of an MLP.
func train(p *Program, sizes []int) error {
	return p.fit(p.layers(p.input(sizes[:2]...), sizes[2:]))
}

// cnn is one step of a classifier with a convolution, ReLU and pooling for each count of channels after the first.
func cnn(p *Program, sizes []int) error {
	batch, side := sizes[0], sizes[1]
	x := p.input(batch, side, side, sizes[2])
	for _, channels := range sizes[3:] {
		if side%2 != 0 {
			return fmt.Errorf("a side of %d cannot be halved", side)
		}
		side /= 2
		x = p.maxPool(p.apply(ReLU, p.conv(x, 3, 1, channels)), 2)
	}
	features := p.shaped(Reshape, []int{batch, p.Values[x].Size() / batch}, p.transpose(x, ChannelsFirst...))
	return p.fit(p.dense(features, classes))
}

// ChannelsFirst is the permutation from NHWC to NCHW.
var ChannelsFirst = []int{0, 3, 1, 2}

// lstm is one step of an unrolled LSTM, with matrices for each gate, that classifies its last state.
func lstm(p *Program, sizes []int) error {
	batch, steps, inputs, hidden := sizes[0], sizes[1], sizes[2], sizes[3]
	sequence := make([]ID, steps)
	for i := range sequence {
		sequence[i] = p.input(batch, inputs)
	}
	h, cell := p.input(batch, hidden), p.input(batch, hidden)
	gate := func(activation Op) func(x ID) ID {
		w, u, bias := p.weights(inputs, hidden), p.weights(hidden, hidden), p.vector(hidden, 0)
		return func(x ID) ID {
			return p.apply(activation, p.apply(Add, p.apply(Add, p.matMul(x, w), p.matMul(h, u)), bias))
		}
	}
	forget, admit, candidate, emit := gate(Sigmoid), gate(Sigmoid), gate(Tanh), gate(Sigmoid)
	for _, x := range sequence {
		cell = p.apply(Add, p.apply(Mul, forget(x), cell), p.apply(Mul, admit(x), candidate(x)))
		h = p.apply(Mul, emit(x), p.apply(Tanh, cell))
	}
	return p.fit(p.dense(h, classes))
}

// transformer is one step of an encoder that classifies each token.
func transformer(p *Program, sizes []int) error {
	if err := p.encode(sizes, sizes[5], ReLU); err != nil {
		return err
	}
	return p.fit(p.dense(p.Output, classes))
}

// fit adds the mean squared error of y, and a step of Adam on all the weights.
func (p *Program) fit(y ID) error {
	if p.Precision == BF16 {
		return errors.New("training takes only f32 and f64, which Adam's moments need")
	}
	p.Output = p.shaped(MeanSquare, nil, p.apply(Sub, y, p.input(p.dims(y)...)))
	p.Adam = Adam{Rate: 1e-3, Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-8}
	p.backward(p.Output, p.optimiser())
	return nil
}

// optimiser returns a function that updates a weight from its gradient.
func (p *Program) optimiser() func(w, gradient ID) {
	// The moving average of ones is the factor that corrects the others' bias.
	one := p.scalar(1)
	rate := p.apply(Div, p.scalar(p.Adam.Rate), p.movingAverage(one, p.Adam.Beta1))
	correction := p.apply(Div, one, p.movingAverage(one, p.Adam.Beta2))
	return func(w, gradient ID) {
		mean := p.movingAverage(gradient, p.Adam.Beta1)
		power := p.movingAverage(p.apply(Mul, gradient, gradient), p.Adam.Beta2)
		spread := p.apply(Add, p.apply(Sqrt, p.apply(Mul, power, correction)), p.scalar(p.Adam.Epsilon))
		p.Updates = append(p.Updates, Update{w, p.apply(Sub, w, p.apply(Div, p.apply(Mul, mean, rate), spread))})
	}
}

func (p *Program) movingAverage(x ID, decay float64) ID {
	state := p.add(Value{Op: State, Dims: p.dims(x), fill: normal(0, 0)})
	next := p.apply(Add, p.scale(state, decay), p.scale(x, 1-decay))
	p.Updates = append(p.Updates, Update{state, next})
	return next
}
