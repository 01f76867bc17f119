package conformance

import (
	"math"
	"math/rand/v2"

	"github.com/kiln/kiln/internal/reference"
	"github.com/kiln/kiln/layouts"
)

// source makes an input's elements, one at a time.
type source func(*draw) element

// draw is what a source works from.
type draw struct {
	*rand.Rand
	reference.Type
	dtype, tensor layouts.DType // the first is that of a part, if the second is complex
	position      int
	imaginary     bool
}

// generate draws each part of a complex number as a float.
func (s source) generate(r *rand.Rand, shape layouts.Shape) *tensor {
	part := shape.DType.Real()
	re := draw{Rand: r, Type: twins[part].Type, dtype: part, tensor: shape.DType, position: -1}
	im := draw{Rand: r, Type: re.Type, dtype: part, tensor: shape.DType, imaginary: true}
	return reference.Generate(twins[shape.DType].Type, shape.Dims, func([]int) element {
		if re.position++; part == shape.DType {
			return s(&re)
		}
		im.position = r.IntN(1 << 30)
		return reference.Complex(s(&re), s(&im))
	})
}

// noise is standard normal for floats, and random bits for the other types.
func noise(d *draw) element {
	if d.dtype.Is(layouts.Float) {
		return d.FromFloat(d.NormFloat64())
	}
	return d.FromBits(d.Uint64())
}

func normal(deviation float64) source {
	return func(d *draw) element { return d.FromFloat(deviation * d.NormFloat64()) }
}

func uniform(lo, hi float64) source {
	return func(d *draw) element { return d.FromFloat(lo + (hi-lo)*d.Float64()) }
}

// whole gives whole numbers from −limit to limit. Sums of them are exact in any
// order, so one lost term shows even among a million.
func whole(limit int) source {
	return func(d *draw) element {
		n := d.IntN(2*limit+1) - limit
		if d.dtype.Is(layouts.Float) {
			return d.FromFloat(float64(n))
		}
		return d.FromBits(uint64(n))
	}
}

// anyMagnitude spreads values evenly over the exponents, or over the bit lengths of an integer.
func anyMagnitude(d *draw) element {
	if d.dtype.Is(layouts.Float) {
		return d.FromBits(d.Uint64())
	}
	return d.FromBits(uint64(int64(d.Uint64()) >> d.IntN(64)))
}

// factors keep a long product from vanishing, and change its sign.
func factors(d *draw) element {
	if d.imaginary {
		return d.FromFloat(d.NormFloat64() / 256)
	}
	if d.dtype.Is(layouts.Float) {
		return d.FromFloat(math.Copysign(1+d.NormFloat64()/4096, d.NormFloat64()))
	}
	return d.FromBits(d.Uint64() | 1)
}

// bitsSet gives integers with about so many bits set out of every n.
func bitsSet(set, n int) source {
	return func(d *draw) element {
		var bits uint64
		for range 8 * d.dtype.Size() {
			if bits <<= 1; d.IntN(n) < set {
				bits++
			}
		}
		return d.FromBits(bits)
	}
}

// oneIn draws from rare once in about n times.
func oneIn(n int, rare, usual source) source {
	return func(d *draw) element {
		if d.IntN(n) == 0 {
			return rare(d)
		}
		return usual(d)
	}
}

func oneOf(values ...float64) source {
	return func(d *draw) element { return d.FromFloat(values[d.IntN(len(values))]) }
}

var (
	inf          = math.Inf(1)
	negativeZero = math.Copysign(0, -1)
	nonFinite    = oneOf(inf, -inf, math.NaN())
)

// The edges are where rounding, range or an algorithm changes. Each is used with both signs.
var (
	floatEdges = []float64{
		0, inf, math.NaN(), 1, 2, 3, 0.5, 1.5, 2.5, 0.5 - 0x1p-25, 0.5 - 0x1p-54, 1 - 0x1p-24, 1e-10, 0.1, 10, 20, 1e10,
		0x1p-149, 1e-40, 0x1p-126, math.MaxFloat32, 0x1p-1074, 1e-310, 0x1p-1022, math.MaxFloat64,
		0x1p-25, 0x1p-24, 0x1p-14, 1 + 0x1p-11 + 0x1p-40, 1 + 0x1p-8, 1 + 0x1p-8 + 0x1p-40, 0x1.fep127, 0x1.ffp127,
		127.5, 128, 255.5, 256, 448, 464, 464 + 0x1p-40, 32768, 61440, 65504, 65520, 65536,
		87.5, 88.7, 89, 100, 105, 709, 709.5, 710, 740, 750,
		0x1p23 - 0.5, 0x1p23 + 1, 0x1p31 - 128, 0x1p31 - 0.5, 0x1p31, 0x1p32 - 256, 0x1p32 - 1, 0x1p32,
		0x1p52 - 0.5, 0x1p52 + 1, 0x1p63 - 0x1p39, 0x1p63, 0x1p64 - 0x1p40, 0x1p64,
	}
	partEdges    = []float64{0, inf, 1, 2, 3, 0.5, 0.6, 0.8, 1 - 0x1p-24, math.Pi / 2, math.Pi, 1e-40, 1e-30, 1e-10, 1e-3, 0.1, 10, 41, 88.9, 1e30}
	integerEdges = []uint64{
		0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 33, 63, 64, 65, 127, 128, 255, 256, 2049, 32767, 32768, 65520,
		1<<24 + 1, 1<<30 + 1<<22 + 1, 1<<31 - 1, 1 << 31, 1<<31 + 129, 1 << 32, 1<<32 + 1,
		1<<53 + 1, 1<<62 + 1<<38 + 1, 1<<63 - 1, 1 << 63, 1<<63 + 1<<10 + 1, 1<<63 + 1<<39 + 1,
	}
)

func edgeCount(t layouts.DType) int {
	if t.Is(layouts.Float | layouts.Complex) {
		return 2 * len(realEdges(t))
	}
	return 2 * len(integerEdges)
}

func realEdges(t layouts.DType) []float64 {
	if t.Is(layouts.Complex) {
		return partEdges
	}
	return floatEdges
}

func (d *draw) edge(i int) element {
	sign := 1 - 2*(i%2)
	if d.dtype.Is(layouts.Float) {
		return d.FromFloat(float64(sign) * realEdges(d.tensor)[i/2])
	}
	return d.FromBits(uint64(sign) * integerEdges[i/2])
}

// edges cycles through a type's edges, holding each for some elements.
func edges(hold int) source {
	return func(d *draw) element { return d.edge(d.position / hold % edgeCount(d.tensor)) }
}

func anyEdge(d *draw) element { return d.edge(d.IntN(edgeCount(d.tensor))) }
