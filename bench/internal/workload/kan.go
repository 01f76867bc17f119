package workload

import (
	"fmt"
	"math"
	"math/rand/v2"
)

// The splines of GoMLX's Kolmogorov–Arnold layers, by default.
const splineDegree, controlPoints = 2, 20

// kan is a Kolmogorov–Arnold network. A tanh before each layer keeps it among its knots.
func kan(p *Program, sizes []int) error {
	if p.Precision == BF16 {
		return errCoarse
	}
	p.Output = p.input(sizes[:2]...)
	for layer, width := range sizes[2:] {
		p.Output = p.splineLayer(p.apply(Tanh, p.Output), width, fmt.Sprint("kan", layer))
	}
	return nil
}

// splineLayer gives each output the mean of a spline and a SiLU of each input. Its weights
// have the names and shapes that GoMLX's layer looks for.
func (p *Program) splineLayer(x ID, outputs int, scope string) ID {
	batch, inputs := p.dims(x)[0], p.width(x)
	weights := func(name string, mean, deviation float64, dims ...int) ID {
		return p.add(Value{Op: Weight, Dims: dims, Name: "/" + scope + "/bspline_kan_output_layer/" + name, fill: normal(mean, deviation)})
	}
	points := weights("bspline_control_points", 0, math.Sqrt(float64(inputs))/4, inputs, outputs, controlPoints)
	gains, shortcuts := weights("w_splines", 1, 0.1, 1, outputs, inputs), weights("w_residual", 0, 1, 1, outputs, inputs)

	scaled := p.transpose(p.apply(Mul, points, p.transpose(gains, 2, 1, 0)), 0, 2, 1)
	splines := p.matMul(p.reshape(p.splineBasis(x), batch, inputs*controlPoints), p.reshape(scaled, inputs*controlPoints, outputs))
	sum := p.apply(Add, splines, p.matMul(p.silu(x), p.flipped(p.reshape(shortcuts, outputs, inputs))))
	y := p.fused(SplineLayer, p.scale(sum, 1/float64(inputs)), x)
	p.Values[y].Name = scope
	return y
}

// splineBasis gives a row of B-splines for each element of x, by the recurrence of Cox and de Boor.
func (p *Program) splineBasis(x ID) ID {
	const spans, knots = controlPoints - splineDegree, controlPoints + splineDegree + 1
	knot := func(i int) float64 { return 2*float64(min(max(i-splineDegree, 0), spans))/spans - 1 }
	rows := p.Values[x].Size()
	columns := func(x ID, start, count int) ID { return p.slice(x, []int{rows, count}, 0, start) }
	ahead := p.shaped(Sub, []int{rows, knots}, p.row(knots, knot), p.reshape(x, rows, 1))
	below := p.apply(Positive, ahead)
	basis := p.apply(Sub, columns(below, 1, knots-1), columns(below, 0, knots-1))
	for degree := 1; degree <= splineDegree; degree++ {
		n := knots - degree
		rising := p.apply(Mul, basis, p.apply(Mul, columns(ahead, 0, n), p.row(n, func(i int) float64 {
			if knot(i) == knot(i+degree) {
				return 0
			}
			return 1 / (knot(i) - knot(i+degree))
		})))
		basis = p.apply(Add, columns(rising, 0, n-1), columns(p.apply(Sub, basis, rising), 1, n-1))
	}
	return basis
}

// row returns a constant with one row.
func (p *Program) row(size int, element func(i int) float64) ID {
	return p.add(Value{Op: Weight, Dims: []int{1, size}, fill: func(*rand.Rand) func() float64 {
		i := -1
		return func() float64 { i++; return element(i) }
	}})
}
