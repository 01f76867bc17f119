package nn

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// Window says how a window slides along one axis. The input is spread out and
// then padded. A Stride or a dilation of 0 stands for 1.
type Window struct {
	Size          int // the elements that it takes
	Stride        int // from each of its places to the next
	Before, After int // the padding, which crops if it is negative
	Dilation      int // between the elements that it takes
	InputDilation int // between the input's elements
}

// maxPosition bounds the positions along a padded axis, so that a float64 holds them.
const maxPosition = min(1<<50, math.MaxInt/8)

// sliding is a window on an axis of some length.
type sliding struct {
	Window
	length, count int // of the axis, and of the window's places
}

func (w Window) along(length int) (sliding, error) {
	given := w
	w.Stride, w.Dilation, w.InputDilation = cmp.Or(w.Stride, 1), cmp.Or(w.Dilation, 1), cmp.Or(w.InputDilation, 1)
	switch {
	case w.Size < 0 || min(w.Stride, w.Dilation, w.InputDilation) < 0:
		return sliding{}, fmt.Errorf("window %+v has a negative size, stride or dilation", given)
	case max(w.Before, w.After, w.Stride) > maxPosition || min(w.Before, w.After) < -maxPosition ||
		w.Size > maxPosition/w.Dilation || length > maxPosition/w.InputDilation:
		return sliding{}, fmt.Errorf("window %+v reaches past position %d", given, maxPosition)
	}
	s := sliding{Window: w, length: length}
	if room := s.extent() - (w.Size-1)*w.Dilation - 1; room >= 0 {
		s.count = room/w.Stride + 1
	} else if length > 0 {
		return sliding{}, fmt.Errorf("window %+v spans %d positions, and the %d elements take only %d with their padding", given, s.extent()-room, length, s.extent())
	}
	return s, nil
}

// extent returns the length of the axis once it is spread out and padded.
func (s sliding) extent() int {
	return s.Before + max((s.length-1)*s.InputDilation+1, 0) + s.After
}

// isDense reports whether the windows take a fair part of the padding and the gaps.
func (s sliding) isDense() bool {
	taken := float64(s.count) * float64(s.Size)
	return float64(max(s.extent(), (s.length-1)*s.InputDilation, s.Before, s.After)) <= 2*(taken+float64(s.length))
}

// isTrivial reports whether the window leaves its axis as it is.
func (s sliding) isTrivial() bool {
	return s.Size == 1 && s.Stride == 1 && s.InputDilation == 1 && s.Before == 0 && s.After == 0
}

func placesOf(windows []sliding) []int {
	places := make([]int, len(windows))
	for a, s := range windows {
		places[a] = s.count
	}
	return places
}

// tapsOf returns x with the places of a window along each axis. It adds, and returns,
// an axis of taps for each window that is not trivial.
func tapsOf(x, fill *graph.Node, windows []sliding) (_ *graph.Node, taps []int) {
	laid := slices.Clone(windows)
	for a, s := range windows {
		if laid[a].count = x.Shape.Dims[a]; !s.isTrivial() {
			x, laid[a] = s.layOut(x, fill, a)
		}
		if x.Err() != nil {
			return x, nil
		}
	}
	dims, strides := placesOf(laid), layouts.RowMajor(x.Shape.Dims).Strides
	for a, s := range laid {
		if !windows[a].isTrivial() {
			taps, dims, strides = append(taps, len(dims)), append(dims, s.Size), append(strides, s.Dilation*strides[a])
			strides[a] *= s.Stride
		}
	}
	return graph.View(x, dims, layouts.Strided{Strides: strides}), taps
}

// layOut returns x with its padding and gaps along an axis in place, as copies of
// fill, and how the window slides over that. If they are not dense, it picks out only what is taken.
func (s sliding) layOut(x, fill *graph.Node, axis int) (*graph.Node, sliding) {
	if x.Err() != nil || s.isDense() {
		padded := Pad(x, fill, axis, s.Before, s.After, s.InputDilation-1)
		return padded, sliding{Window{Size: s.Size, Stride: s.Stride, Dilation: s.Dilation}, s.extent(), s.count}
	}
	dims := x.Shape.Dims
	rows := graph.Transpose(graph.Pad(idioms.Around(x, axis), fill, 1, 0, 1), 1, 0, 2)
	picked := graph.Transpose(graph.TakeRows(rows, s.sources(fill.Graph())), 1, 0, 2)
	length := s.count * s.Size
	return graph.Reshape(picked, ints.With(dims, axis, length)...), sliding{Window{Size: s.Size, Stride: s.Size, Dilation: 1}, length, s.count}
}

// sources returns the element that each window takes at each point, or the axis's length for none.
func (s sliding) sources(g *graph.Graph) *graph.Node {
	shape := layouts.NewShape(layouts.Int64, s.count, s.Size)
	positions := graph.Add(times(g.Iota(shape, 0), float64(s.Stride)), times(g.Iota(shape, 1), float64(s.Dilation)))
	positions = plus(positions, float64(-s.Before))
	elements := graph.Div(positions, graph.ScalarLike(positions, float64(s.InputDilation)))
	hit := graph.Apply(graph.OpAnd, above(positions, -1), graph.Apply(graph.OpEqual, times(elements, float64(s.InputDilation)), positions))
	return graph.Reshape(graph.Select(hit, elements, graph.ScalarLike(elements, float64(s.length))), shape.Size())
}
