package workload

// The reference's operations on NHWC images.

import "gonum.org/v1/gonum/floats"

const taps = 3 * 3

// eachTap visits each pixel's neighbours that are inside its image.
func eachTap(dims []int, visit func(pixel, tap, neighbour int)) {
	height, width := dims[1], dims[2]
	for pixel := range dims[0] * height * width {
		for tap := range taps {
			down, right := tap/3-1, tap%3-1
			if y, x := pixel/width%height+down, pixel%width+right; y >= 0 && y < height && x >= 0 && x < width {
				visit(pixel, tap, pixel+down*width+right)
			}
		}
	}
}

// windowsOf returns a matrix with a row of taps for each pixel.
func windowsOf(images []float64, dims []int) []float64 {
	windows := make([]float64, taps*len(images))
	eachTap(dims, func(pixel, tap, neighbour int) {
		copy(part(windows, pixel*taps+tap, dims[3]), part(images, neighbour, dims[3]))
	})
	return windows
}

func (p *Program) convolveInto(v *Value, out []float64, args [][]float64) {
	images, filters, bias := args[0], args[1], args[2]
	pixels := len(out) / len(bias)
	for pixel := range pixels {
		copy(part(out, pixel, len(bias)), bias)
	}
	addProduct(out, windowsOf(images, p.dims(v.Args[0])), filters, pixels, len(filters)/len(bias), len(bias))
}

func (p *Program) imageGradientInto(v *Value, out []float64, args [][]float64) {
	inputs, outputs := p.width(v.ID), p.width(v.Args[0])
	eachTap(v.Dims, func(pixel, tap, neighbour int) {
		for c := range inputs {
			out[neighbour*inputs+c] += floats.Dot(part(args[0], tap*inputs+c, outputs), part(args[1], pixel, outputs))
		}
	})
}

func (p *Program) filterGradientInto(v *Value, out []float64, args [][]float64) {
	inputs, outputs := p.width(v.Args[0]), p.width(v.ID)
	eachTap(p.dims(v.Args[0]), func(pixel, tap, neighbour int) {
		for c := range inputs {
			floats.AddScaled(part(out, tap*inputs+c, outputs), args[0][neighbour*inputs+c], part(args[1], pixel, outputs))
		}
	})
}

// largest returns where, in images of even sides, element i of their pooling comes from.
func largest(images []float64, dims []int, i int) int {
	channels, row := dims[3], dims[2]*dims[3]
	corner := i/(row/2)*2*row + i%(row/2)/channels*2*channels + i%channels
	best := corner
	for _, at := range []int{corner + channels, corner + row, corner + row + channels} {
		if images[at] > images[best] {
			best = at
		}
	}
	return best
}

func (p *Program) maxPoolInto(v *Value, out []float64, args [][]float64) {
	for i := range out {
		out[i] = args[0][largest(args[0], p.dims(v.Args[0]), i)]
	}
}

func poolGradientInto(v *Value, out []float64, args [][]float64) {
	for i, dy := range args[1] {
		out[largest(args[0], v.Dims, i)] = dy
	}
}
