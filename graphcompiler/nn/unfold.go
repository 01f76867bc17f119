package nn

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// Unfold returns what windows take as they slide along x's last axes, padded with
// zeros. In place of those axes it has each window's places, and then each one's taps.
func Unfold(x *graph.Node, windows []Window) *graph.Node {
	if bad := graph.Failed(x); bad != nil {
		return bad
	}
	first := x.Shape.Rank() - len(windows)
	if first < 0 {
		return graph.Errorf("unfold", []*graph.Node{x}, "there are windows for %d axes", len(windows))
	}
	laid, err := slidings(windows, x.Shape.Dims[first:])
	if err != nil {
		return graph.Errorf("unfold", []*graph.Node{x}, "%w", err)
	}
	var whole []sliding
	dims := slices.Concat(x.Shape.Dims[:first], placesOf(laid))
	for _, d := range x.Shape.Dims[:first] {
		whole = append(whole, sliding{Window{1, 1, 0, 0, 1, 1}, d, d})
	}
	for _, s := range laid {
		dims = append(dims, s.Size)
	}
	x, _ = tapsOf(x, graph.ScalarLike(x, 0), append(whole, laid...))
	return graph.Reshape(x, dims...)
}

// Fold is the gradient of Unfold for axes of the given lengths: it adds each tap
// of each window to the element that it took.
func Fold(x *graph.Node, windows []Window, lengths []int) *graph.Node {
	if bad := graph.Failed(x); bad != nil {
		return bad
	}
	first := x.Shape.Rank() - 2*len(windows)
	laid, err := slidings(windows, lengths)
	if err != nil {
		return graph.Errorf("fold", []*graph.Node{x}, "%w", err)
	}
	for i, s := range laid {
		if first < 0 || x.Shape.Dims[first+i] != s.count || x.Shape.Dims[first+len(laid)+i] != s.Size || s.InputDilation != 1 {
			return graph.Errorf("fold", []*graph.Node{x}, "window %d needs %d places of %d taps, and no input dilation", i, s.count, s.Size)
		}
	}
	if x.Shape.Size() == 0 {
		return graph.Broadcast(graph.ScalarLike(x, 0), slices.Concat(x.Shape.Dims[:first], lengths)...)
	}
	for i, s := range slices.Backward(laid) {
		dims := x.Shape.Dims[:x.Shape.Rank()-1]
		taps := graph.Reshape(x, layouts.Product(dims[:first+i]), s.count, layouts.Product(dims[first+i+1:]), s.Size)
		if x = graph.Reshape(s.overlapAdd(taps), ints.With(dims, first+i, s.length)...); x.Err() != nil {
			break
		}
	}
	return x
}

func slidings(windows []Window, lengths []int) (laid []sliding, err error) {
	if len(windows) != len(lengths) {
		return nil, fmt.Errorf("there are %d windows for axes of %v", len(windows), lengths)
	}
	laid = make([]sliding, len(windows))
	for i, w := range windows {
		if laid[i], err = w.along(lengths[i]); err != nil {
			return nil, err
		}
	}
	return laid, nil
}

// overlapAdd turns [outer, place, inner, tap] into [outer, length, inner]. Each element
// sums a diagonal of places and taps, so nothing is scattered.
func (s sliding) overlapAdd(x *graph.Node) *graph.Node {
	if (s.count-1)*s.Stride < (s.Size-1)*s.Dilation { // the two play the same part, and taps cost more
		x = graph.Transpose(x, 0, 3, 2, 1)
		s.count, s.Stride, s.Size, s.Dilation = s.Size, s.Dilation, s.count, s.Stride
	}
	if s.count == 1 {
		s.Stride = 1
	}
	// Adjacent taps go in runs as long as the stride, which leaves no gaps between places.
	run := 1
	if s.Dilation == 1 {
		run = s.Stride
	}
	zero, runs := graph.ScalarLike(x, 0), ints.CeilDiv(s.Size, run)
	reach, width := (runs-1)*s.Dilation, runs*run
	if x = Pad(graph.Pad(x, zero, 3, 0, width-s.Size), zero, 1, reach, reach, s.Stride/run-1); x.Err() != nil {
		return x
	}
	outer, places, inner := x.Shape.Dims[0], x.Shape.Dims[1], x.Shape.Dims[2]
	place, length := inner*width, (places-reach)*run
	diagonals := graph.View(x, []int{outer, places - reach, run, runs, inner},
		layouts.Strided{Offset: reach * place, Strides: []int{places * place, place, 1, run - s.Dilation*place, width}})
	sums := graph.Reshape(graph.Reduce(graph.OpAdd, diagonals, 3), outer, length, inner)
	return Pad(sums, zero, 1, -s.Before, s.Before+s.length-length, 0)
}
