package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// convolution is a dot of windows that slide over channels-last images.
type convolution struct {
	images *graph.Node // [axis…, channel], with their padding
	// other is the kernel, as [1, tap × channel, filter]. If the dot sums over the windows
	// to make the kernel's gradient, it is the result's, as [1, place, filter].
	other    *graph.Node
	gradient bool

	axes           []sliding
	depth, filters int
}

// sliding is how windows lie along one axis. The batch is one with a single tap.
type sliding struct{ places, taps, stride, dilation int }

func (s sliding) extent() int { return (s.places-1)*s.stride + (s.taps-1)*s.dilation + 1 }

// run is an axis of a view.
type run struct{ size, step int }

// walk returns the elements of x that some runs step through.
func walk(x *graph.Node, lists ...[]run) *graph.Node {
	var dims, steps []int
	for _, r := range slices.Concat(lists...) {
		if r.size > 1 {
			dims, steps = append(dims, r.size), append(steps, r.step)
		}
	}
	return strided(x, dims, steps...)
}

func trips(lists ...[]run) int {
	count := 1
	for _, r := range slices.Concat(lists...) {
		count *= r.size
	}
	return count
}

// asConvolution recognises a dot's operands as those of a convolution.
func asConvolution(x, y *graph.Node) (c convolution, ok bool) {
	if x.Shape.Dims[0] != 1 || !hasWindows(x) {
		return c, false
	}
	if c, ok = asWindows(x); !ok {
		c, ok = asWindows(transposed(x))
		c.gradient = true
	}
	c.other, c.filters = y, y.Shape.Dims[rightColumns]
	return c, ok
}

// asWindows recognises a matrix that has a window in each row.
func asWindows(x *graph.Node) (c convolution, ok bool) {
	source, space, at, first, _ := follow(x, leftDepth)
	runs := make([]run, len(space))
	for a, size := range space {
		runs[a] = run{size, at.Strides[a]}
	}
	places, taps, line := runs[1:first], runs[first:len(runs)-1], runs[len(runs)-1]
	if source.Kind == graph.KindView || line.step != 1 || slices.ContainsFunc(runs[1:], func(r run) bool { return r.step < 1 }) {
		return c, false
	}
	if c.depth = line.size; line.size > places[len(places)-1].step { // the last axis's taps lie side by side
		c.depth = ints.GCD(line.size, places[len(places)-1].step)
		taps = append(taps, run{line.size / c.depth, c.depth})
	}
	dims, pitches := []int{c.depth}, []int{1}
	for _, place := range slices.Backward(places) {
		s, pitch := sliding{place.size, 1, 1, 1}, place.step
		if last := len(taps) - 1; last >= 0 && overlap(place, taps[last]) {
			pitch = min(pitch, taps[last].step)
			s, taps = sliding{place.size, taps[last].size, place.step / pitch, taps[last].step / pitch}, taps[:last]
		}
		c.axes, dims, pitches = slices.Insert(c.axes, 0, s), slices.Insert(dims, 0, s.extent()), slices.Insert(pitches, 0, pitch)
	}
	for len(dims) < source.Shape.Rank() { // as a batch of one is
		c.axes, dims, pitches = slices.Insert(c.axes, 0, sliding{1, 1, 1, 1}), slices.Insert(dims, 0, 1), slices.Insert(pitches, 0, source.Shape.Size())
	}
	// A stride may leave a few pixels unused. With those, more padding joins the first.
	whole, outer := slices.Clone(dims), source.Shape.Size()
	for a, s := range c.axes {
		whole[a], outer = min(max(outer/pitches[a], dims[a]), dims[a]+s.stride-1), pitches[a]
	}
	if at.Offset == 0 && layouts.Product(whole) == source.Shape.Size() && layouts.RowMajor(whole).Same(layouts.Strided{Strides: pitches}, whole) {
		dims = whole
	}
	c.images = graph.View(source, dims, layouts.Strided{Offset: at.Offset, Strides: pitches})
	return c, len(taps) == 0 && len(places) <= maxAxes
}

// hasPixels reports whether a left operand is windows over pixels of several channels.
func hasPixels(x *graph.Node) bool {
	if x.Shape.Dims[0] != 1 || !hasWindows(x) {
		return false
	}
	c, ok := asWindows(x)
	return ok && c.depth > 1
}

// windowsOf returns the same windows over images that have other channels.
func (c convolution) windowsOf(images *graph.Node) *graph.Node {
	var places, taps []run
	pitches := layouts.RowMajor(images.Shape.Dims).Strides
	for a, s := range c.axes {
		places, taps = append(places, run{s.places, s.stride * pitches[a]}), append(taps, run{s.taps, s.dilation * pitches[a]})
	}
	taps = append(taps, run{images.Shape.Dims[len(c.axes)], 1})
	return graph.Reshape(walk(images, places, taps), 1, trips(places), trips(taps))
}

// maxAxes is a batch of volumes.
const maxAxes = 4

// overlap reports whether windows share pixels along an axis, with a stride or else a dilation.
func overlap(place, tap run) bool {
	return place.step%tap.step == 0 && place.step/tap.step < tap.size || tap.step%place.step == 0 && tap.step/place.step < place.size
}
