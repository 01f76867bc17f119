package workload

import (
	"errors"
	"slices"
)

// Adam holds the settings of the optimiser.
type Adam struct{ Rate, Beta1, Beta2, Epsilon float64 }

// train is one step of an MLP on squared error. The backward pass is written out
// for the engines that cannot derive it.
func train(p *Program, sizes []int) error {
	if p.Precision != F32 {
		return errors.New("train takes only f32, which Adam's moments need")
	}
	outputs := p.layers(p.input(sizes[:2]...), sizes[2:])
	y := outputs[len(outputs)-1]
	miss := p.apply(Sub, y, p.input(p.dims(y)...))
	p.Output = p.shaped(MeanSquare, nil, miss)

	p.Adam = Adam{Rate: 1e-3, Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-8}
	step := p.optimiser()
	gradient := p.scale(miss, 2/float64(p.Values[y].Size()))
	for i, output := range slices.Backward(outputs) {
		args := p.Values[output].Args
		x, w, bias := args[0], args[1], args[2]
		step(w, p.matMul(p.transpose(x, 1, 0), gradient))
		step(bias, p.shaped(ColumnSum, p.dims(bias), gradient))
		if i > 0 {
			gradient = p.apply(ReLUGrad, p.matMul(gradient, p.transpose(w, 1, 0)), x)
		}
	}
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
