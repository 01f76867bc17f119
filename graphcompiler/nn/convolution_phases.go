package nn

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// Most of what a transposed convolution slides over is gaps. Its outputs take turns
// in a few phases, each of which is a plain convolution with the taps that meet no gap.

const maxPhases = 64

// phase is every so many outputs along an axis, and the taps that they use.
type phase struct {
	Window
	firstTap, tapStep int
}

// phases returns the phases along an axis, and how many outputs each has.
func (s sliding) phases() (phases []phase, count int) {
	gap := s.InputDilation
	turns, tapStep := gap/ints.GCD(gap, s.Stride), gap/ints.GCD(gap, s.Dilation)
	count = ints.CeilDiv(s.count, turns)
	for turn := range turns {
		p, start := phase{tapStep: tapStep}, turn*s.Stride-s.Before
		for p.firstTap < s.Size && (start+p.firstTap*s.Dilation)%gap != 0 {
			p.firstTap++
		}
		if p.firstTap < s.Size {
			p.Window = Window{Size: ints.CeilDiv(s.Size-p.firstTap, tapStep), Stride: turns * s.Stride / gap,
				Dilation: tapStep * s.Dilation / gap, Before: -(start + p.firstTap*s.Dilation) / gap}
			p.After = (count-1)*p.Stride + (p.Size-1)*p.Dilation + 1 - p.Before - s.length
		}
		phases = append(phases, p)
	}
	return phases, count
}

func hasPhases(windows []sliding) bool {
	phases := 1
	for _, s := range windows {
		if phases *= min(s.InputDilation, maxPhases+1); phases > maxPhases || !s.isDense() {
			return false
		}
	}
	return phases > 1 && 2*(2+len(windows)) <= layouts.MaxRank
}

// inPhases convolves a phase at a time, and interleaves the results.
func (c Convolution) inPhases(x, kernel *graph.Node, windows []sliding, dims []int) *graph.Node {
	zero, phases := graph.ScalarLike(x, 0), make([][]phase, len(windows))
	one, woven := make([]int, 2*len(dims)), slices.Clone(dims) // one phase's dimensions, with an axis of turns after each
	for a, d := range dims {
		one[2*a], one[2*a+1] = d, 1
	}
	for i, s := range windows {
		a := c.Output[2+i]
		phases[i], one[2*a] = s.phases()
		woven[a] = one[2*a] * len(phases[i])
		before, after := 0, 0 // the phases share one padded copy
		for _, p := range phases[i] {
			before, after = max(before, p.Before), max(after, p.After)
		}
		x = graph.Pad(x, zero, c.Input[2+i], before, after)
		for j := range phases[i] {
			phases[i][j].Before -= before
			phases[i][j].After -= after
		}
	}
	var weave func(kernel *graph.Node, chosen []Window) *graph.Node
	weave = func(kernel *graph.Node, chosen []Window) *graph.Node {
		i := len(chosen)
		if i == len(windows) {
			if kernel.Shape.Size() == 0 {
				return graph.Broadcast(zero, one...)
			}
			c.Windows = chosen
			return graph.Reshape(Convolve(x, kernel, c), one...)
		}
		var parts []*graph.Node
		for _, p := range phases[i] {
			rank, axis := len(dims), c.Kernel[2+i]
			taps := graph.Slice(kernel, ints.With(make([]int, rank), axis, p.firstTap), kernel.Shape.Dims, ints.With(slices.Repeat([]int{1}, rank), axis, p.tapStep))
			parts = append(parts, weave(taps, append(slices.Clip(chosen), p.Window)))
		}
		return graph.Concat(2*c.Output[2+i]+1, parts...)
	}
	return graph.Slice(graph.Reshape(weave(kernel, nil), woven...), make([]int, len(dims)), dims, nil)
}
