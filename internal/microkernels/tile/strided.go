package tile

import (
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/microkernels/ir"
)

// span returns the elements from the lowest to the highest of count that lie stride apart.
func span(stride, count int) int { return (count-1)*max(stride, -stride) + 1 }

// Loads returns how many loads Load makes.
func Loads(lanes, stride, count int) int { return min(ints.CeilDiv(span(stride, count), lanes), count) }

// Load reads count elements that lie stride apart, and nothing beyond the outermost.
// If they are close, it picks them from whole vectors. The other lanes hold anything.
func Load(b *ir.Builder, buffer ir.Buffer, index ir.Value, stride, count int) ir.Value {
	lanes := b.Lanes()
	loads := Loads(lanes, stride, count)
	switch {
	case stride == 0:
		return b.LoadSplat(buffer, index)
	case stride == 1:
		return b.Load(buffer, index, count)
	case loads == count:
		return Gather(b, count, func(lane int) ir.Value { return b.LoadSplat(buffer, b.Plus(index, lane*stride)) })
	}
	lowest, size := min((count-1)*stride, 0), span(stride, count)
	width := min(size, lanes)
	place := func(lane int) int { return min(lane, count-1)*stride - lowest }
	result := b.Load(buffer, b.Plus(index, lowest), width)
	if loads == 1 {
		return b.Permute(result, result, place)
	}
	for first := lanes; first < size; first += lanes {
		start := min(first, size-width) // the last vector overlaps, and so needs no mask
		result = b.Permute(result, b.Load(buffer, b.Plus(index, lowest+start), width), func(lane int) int {
			switch at := place(lane); {
			case at >= first && at < first+lanes:
				return lanes + at - start
			case at < lanes && first == lanes:
				return at
			}
			return lane
		})
	}
	return result
}

// Store writes the first count lanes of x to elements that lie stride apart.
func Store(b *ir.Builder, buffer ir.Buffer, index, x ir.Value, stride, count int) {
	switch stride {
	case 1:
		b.Store(buffer, index, x, count)
	case -1:
		b.Store(buffer, b.Plus(index, 1-count), b.Permute(x, x, func(lane int) int { return max(count-1-lane, 0) }), count)
	default:
		for lane := range count {
			b.Store(buffer, b.Plus(index, lane*stride), Lane(b, x, lane), 1)
		}
	}
}

// Weave writes the first lane of each vector in turn, then the second, and so on up to count.
func Weave(b *ir.Builder, buffer ir.Buffer, index ir.Value, vectors []ir.Value, count int) {
	lanes, size := b.Lanes(), count*len(vectors)
	for first := 0; first < size; first += lanes {
		woven := vectors[0]
		for v := 1; v < len(vectors); v++ {
			woven = b.Permute(woven, vectors[v], func(lane int) int {
				switch at := first + lane; {
				case at%len(vectors) == v:
					return lanes + at/len(vectors)
				case v == 1:
					return at / len(vectors)
				}
				return lane
			})
		}
		b.Store(buffer, b.Plus(index, first), woven, min(size-first, lanes))
	}
}
