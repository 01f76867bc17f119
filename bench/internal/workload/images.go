package workload

// The reference's operations on NHWC images.

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// eachTap visits, for each place of v's window, the pixels of images that lie under it.
func eachTap(v *Value, images []int, visit func(place, tap, pixel int)) {
	height, width := (images[1]+2*v.Margin()-v.Side)/v.Stride+1, (images[2]+2*v.Margin()-v.Side)/v.Stride+1
	for place := range images[0] * height * width {
		for tap := range v.Side * v.Side {
			y, x := place/width%height*v.Stride+tap/v.Side-v.Margin(), place%width*v.Stride+tap%v.Side-v.Margin()
			if y >= 0 && y < images[1] && x >= 0 && x < images[2] {
				visit(place, tap, (place/width/height*images[1]+y)*images[2]+x)
			}
		}
	}
}

func (p *Program) convolveInto(v *Value, out []float64, args [][]float64) {
	images, filters, bias, dims := args[0], args[1], args[2], p.dims(v.Args[0])
	places, taps, channels := len(out)/len(bias), v.Side*v.Side, dims[3]
	for place := range places {
		copy(part(out, place, len(bias)), bias)
	}
	if v.Groups > 1 {
		eachTap(v, dims, func(place, tap, pixel int) {
			for c := range channels {
				out[place*channels+c] += images[pixel*channels+c] * filters[tap*channels+c]
			}
		})
		return
	}
	windows := make([]float64, places*taps*channels)
	eachTap(v, dims, func(place, tap, pixel int) {
		copy(part(windows, place*taps+tap, channels), part(images, pixel, channels))
	})
	addProduct(out, windows, filters, places, taps*channels, len(bias))
}

func (p *Program) imageGradientInto(v *Value, out []float64, args [][]float64) {
	inputs, outputs := p.width(v.ID), p.width(v.Args[0])
	eachTap(v, v.Dims, func(place, tap, pixel int) {
		for c := range inputs {
			out[pixel*inputs+c] += floats.Dot(part(args[0], tap*inputs+c, outputs), part(args[1], place, outputs))
		}
	})
}

func (p *Program) filterGradientInto(v *Value, out []float64, args [][]float64) {
	inputs, outputs := p.width(v.Args[0]), p.width(v.ID)
	eachTap(v, p.dims(v.Args[0]), func(place, tap, pixel int) {
		for c := range inputs {
			floats.AddScaled(part(out, tap*inputs+c, outputs), args[0][pixel*inputs+c], part(args[1], place, outputs))
		}
	})
}

// largest fills maxima with those of v's windows, and returns where each comes from.
func (p *Program) largest(v *Value, maxima, images []float64) []int {
	sources, channels := make([]int, len(maxima)), p.width(v.ID)
	floats.AddConst(math.Inf(-1), maxima)
	eachTap(v, p.dims(v.Args[0]), func(place, _, pixel int) {
		for c := range channels {
			if to, from := place*channels+c, pixel*channels+c; images[from] > maxima[to] {
				maxima[to], sources[to] = images[from], from
			}
		}
	})
	return sources
}

func (p *Program) maxPoolInto(v *Value, out []float64, args [][]float64) { p.largest(v, out, args[0]) }

func (p *Program) poolGradientInto(v *Value, out []float64, args [][]float64) {
	for i, source := range p.largest(v, make([]float64, len(args[1])), args[0]) {
		out[source] += args[1][i]
	}
}

func meanPoolInto(v *Value, out []float64, args [][]float64) {
	channels, pixels := v.Dims[1], len(args[0])/len(out)
	for i, x := range args[0] {
		out[i/pixels/channels*channels+i%channels] += x / float64(pixels)
	}
}
