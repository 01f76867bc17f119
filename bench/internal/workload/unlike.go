package workload

// Programs that are unlike the layers of the suite.

import (
	"errors"
	"math"
)

// Unlike is what the pattern "unlike" runs.
var Unlike = []string{
	"kmeans:f32:100000,32,64",
	"distances:f32:2000,3000,50",
	"nbody:f32:2000",
	"regression:f64:20000,100,5",
	"moe:f32:128,512,1024,8",
	"routed:f32:4,512,1024,16",
	"stencil:f32:1000,1000,8",
	"tabular:f32:512,14,1000,8,128",
	"kan:f32:256,16,32,1",
}

var errCoarse = errors.New("it takes only f32 and f64, as bf16 is too coarse for it")

// kmeans is one step of Lloyd's algorithm on weighted points. The coordinates are
// whole numbers, so that no rounding can move a point to another centre.
func kmeans(p *Program, sizes []int) error {
	if p.Precision == BF16 {
		return errCoarse
	}
	points, features, k := sizes[0], sizes[1], sizes[2]
	whole := func(rows int) ID {
		return p.add(Value{Op: Input, Dims: []int{rows, features}, fill: normal(0, 8).then(math.Round)})
	}
	x, centres := whole(points), whole(k)
	weights := p.add(Value{Op: Input, Dims: []int{points, 1}, fill: normal(1, 0.1)})
	closeness := p.apply(Sub, p.matMul(x, p.flipped(centres)), p.scale(p.squares(centres), 0.5))
	nearest := p.add(Value{Op: ArgMax, Type: I32, Dims: []int{points}, Args: []ID{closeness}})
	sums := p.shaped(ScatterSum, p.dims(centres), p.apply(Mul, x, weights), nearest)
	p.Output = p.apply(Div, sums, p.apply(Add, p.shaped(ScatterSum, []int{k, 1}, weights, nearest), p.scalar(normEpsilon)))
	return nil
}

// distances gives those between each row of one matrix and each of another, by way of their products.
func distances(p *Program, sizes []int) error {
	x := p.input(sizes[0], sizes[2])
	// These lie apart from x, as the root of a small difference would be mostly rounding errors.
	y := p.add(Value{Op: Input, Dims: sizes[1:], fill: normal(8, 1)})
	products := p.scale(p.matMul(x, p.flipped(y)), -2)
	p.Output = p.apply(Sqrt, p.apply(ReLU, p.apply(Add, p.apply(Add, products, p.reshape(p.squares(x), sizes[0], 1)), p.squares(y))))
	return nil
}

// nbody gives the pull of all bodies on each, in three dimensions, by broadcasting.
func nbody(p *Program, sizes []int) error {
	if p.Precision == BF16 {
		return errCoarse
	}
	const softening = 0.01
	n := sizes[0]
	x, masses := p.input(n, 3), p.add(Value{Op: Input, Dims: []int{n}, fill: normal(1, 0.1)})
	offsets := p.shaped(Sub, []int{n, n, 3}, p.reshape(x, 1, n, 3), p.reshape(x, n, 1, 3))
	squares := p.apply(Add, p.squares(offsets), p.scalar(softening))
	pulls := p.shaped(Div, []int{n, n}, p.reshape(masses, 1, n), p.apply(Mul, squares, p.apply(Sqrt, squares)))
	p.Output = p.sum(p.apply(Mul, offsets, p.reshape(pulls, n, n, 1)), 1)
	return nil
}

// regression is some steps of gradient descent on a logistic regression.
func regression(p *Program, sizes []int) error {
	rows, features, steps := sizes[0], sizes[1], sizes[2]
	x, labels := p.input(rows, features), p.apply(Sigmoid, p.input(rows, 1))
	p.Output = p.scale(p.input(features, 1), 1/math.Sqrt(float64(features)))
	for range steps {
		residuals := p.apply(Sub, p.apply(Sigmoid, p.matMul(x, p.Output)), labels)
		p.Output = p.apply(Sub, p.Output, p.scale(p.matMul(p.flipped(x), residuals), 1/float64(rows+features)))
	}
	return nil
}

// moe is a mixture of experts in which each token meets every expert, weighted by a router.
func moe(p *Program, sizes []int) error {
	tokens, hidden, intermediate, experts := sizes[0], sizes[1], sizes[2], sizes[3]
	x := p.input(tokens, hidden)
	gates := p.reshape(p.flipped(p.apply(Softmax, p.dense(x, experts))), experts, tokens, 1)
	inner := p.transpose(p.reshape(p.silu(p.project(x, experts*intermediate)), tokens, experts, intermediate), 1, 0, 2)
	p.Output = p.sum(p.apply(Mul, p.matMul(inner, p.weights(experts, intermediate, hidden)), gates), 0)
	return nil
}

// routed is a mixture in which each token gathers the matrices of its own expert, as a decoder's do.
func routed(p *Program, sizes []int) error {
	tokens, hidden, intermediate, experts := sizes[0], sizes[1], sizes[2], sizes[3]
	x, chosen := p.input(tokens, 1, hidden), p.ids(tokens, experts)
	expert := func(x ID, width int) ID {
		size := p.width(x) * width
		table := p.add(Value{Op: Weight, Dims: []int{experts, size}, fill: normal(0, 1/math.Sqrt(float64(p.width(x))))})
		return p.matMul(x, p.reshape(p.shaped(Gather, []int{tokens, size}, table, chosen), tokens, p.width(x), width))
	}
	p.Output = p.apply(Add, expert(p.silu(expert(x, intermediate)), hidden), x)
	return nil
}

// stencil is some steps of heat flow on a grid whose rim is cold.
func stencil(p *Program, sizes []int) error {
	dims := sizes[:2]
	p.Output = p.input(dims...)
	for range sizes[2] {
		padded := p.shaped(Pad, []int{dims[0] + 2, dims[1] + 2}, p.Output)
		vertical := p.apply(Add, p.slice(padded, dims, 0, 1), p.slice(padded, dims, 2, 1))
		horizontal := p.apply(Add, p.slice(padded, dims, 1, 0), p.slice(padded, dims, 1, 2))
		p.Output = p.apply(Add, p.scale(p.Output, 0.5), p.scale(p.apply(Add, vertical, horizontal), 0.125))
	}
	return nil
}

// tabular is a classifier of records, with an embedding and a number for each field, and two normalised layers.
func tabular(p *Program, sizes []int) error {
	batch, fields, vocabulary, embedding, hidden := sizes[0], sizes[1], sizes[2], sizes[3], sizes[4]
	parts := []ID{p.input(batch, fields)}
	for range fields {
		table := p.add(Value{Op: Weight, Dims: []int{vocabulary, embedding}, fill: normal(0, 1)})
		parts = append(parts, p.shaped(Gather, []int{batch, embedding}, table, p.ids(batch, vocabulary)))
	}
	x := p.layerNorm(p.silu(p.dense(p.shaped(Concat, []int{batch, fields * (1 + embedding)}, parts...), hidden)))
	p.Output = p.apply(Sigmoid, p.dense(p.apply(Add, p.layerNorm(p.silu(p.dense(x, hidden))), x), 1))
	return nil
}
