package nn

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// ReduceWindow reduces, with an op that graph.Reduce takes, each place of a
// window that slides along all of x's axes. Padding and gaps count for nothing.
func ReduceWindow(op graph.Op, x *graph.Node, windows []Window) *graph.Node {
	if bad := graph.Failed(x); bad != nil {
		return bad
	}
	if graph.Reduce(op, graph.Broadcast(graph.ScalarLike(x, 0), 1), 0).Err() != nil {
		return graph.Errorf("reduce window", []*graph.Node{x}, "%v cannot reduce %v", op, x.Shape.DType)
	}
	laid, bad := poolWindows("reduce window", x, windows)
	if bad != nil {
		return bad
	}
	t := x.Shape.DType
	if op == graph.OpAdd || op == graph.OpMul { // so that only the last step rounds
		x = Widen(x)
	}
	p := pool{[]*graph.Node{graph.Neutral(op, x)}, func(parts []*graph.Node, taps ...int) []*graph.Node {
		return []*graph.Node{graph.ReduceKeep(op, parts[0], taps...)}
	}}
	return graph.Convert(p.over(laid, x)[0], t)
}

// poolWindows returns a window on each of x's axes, or a failed node.
func poolWindows(op string, x *graph.Node, windows []Window) ([]sliding, *graph.Node) {
	dims := x.Shape.Dims
	if len(windows) != len(dims) {
		return nil, graph.Errorf(op, []*graph.Node{x}, "there are windows for %d axes", len(windows))
	}
	laid := make([]sliding, len(windows))
	for a, w := range windows {
		var err error
		if laid[a], err = w.along(dims[a]); err == nil {
			dims = ints.With(dims, a, laid[a].count)
			err = layouts.Shape{DType: x.Shape.DType, Dims: dims}.Check()
		}
		if err != nil {
			return nil, graph.Errorf(op, []*graph.Node{x}, "axis %d: %w", a, err)
		}
	}
	return laid, nil
}

// A pool reduces windows of several tensors together. Neither the order nor the
// grouping matters to it, so it takes windows that overlap much an axis at a time.
type pool struct {
	fills []*graph.Node
	// fold leaves one element along each axis of taps.
	fold func(parts []*graph.Node, taps ...int) []*graph.Node
}

const (
	tapAxis = 2 // of [outer, place, tap, inner]
	// Windows that take each element more than twice this often share the results of runs this long.
	runLength = 8
	// littleOverlap is how many windows may take an element before a pass for each axis is faster.
	littleOverlap = 9
)

func overlapLittle(windows []sliding) bool {
	overlap := 1
	for _, s := range windows {
		if overlap *= min(ints.CeilDiv(s.Size, s.Stride), s.count, littleOverlap+1); overlap > littleOverlap || !s.isDense() {
			return false
		}
	}
	return 3*len(windows) <= layouts.MaxRank // each may take axes for its places, strides and taps
}

func (p pool) over(windows []sliding, parts ...*graph.Node) []*graph.Node {
	dims := parts[0].Shape.Dims
	reshape := func(x *graph.Node) *graph.Node { return graph.Reshape(x, dims...) }
	if overlapLittle(windows) {
		var taps []int
		for i := range parts {
			parts[i], taps = tapsOf(parts[i], p.fills[i], windows)
		}
		dims = placesOf(windows)
		return idioms.Map(p.fold(parts, taps...), reshape)
	}
	for a, s := range windows {
		var laid sliding
		for i := range parts {
			parts[i], laid = s.layOut(idioms.Around(parts[i], a), p.fills[i], 1)
		}
		dims = ints.With(dims, a, s.count)
		parts = idioms.Map(p.slide(parts, laid, 0), reshape)
	}
	return parts
}

// slide folds the windows that lie along the second axis of each part, from an offset on.
func (p pool) slide(parts []*graph.Node, s sliding, offset int) []*graph.Node {
	if bad := graph.Failed(parts...); bad != nil {
		return slices.Repeat([]*graph.Node{bad}, len(parts))
	}
	if s.count == 0 || s.Size <= 2*runLength*(s.length/s.count) || s.Size < 2*runLength {
		taps := idioms.Map(parts, func(x *graph.Node) *graph.Node {
			outer, inner := x.Shape.Dims[0], layouts.Product(x.Shape.Dims[2:])
			return graph.View(x, []int{outer, s.count, s.Size, inner},
				layouts.Strided{Offset: offset * inner, Strides: []int{s.length * inner, s.Stride * inner, s.Dilation * inner, 1}})
		})
		if s.Size == 1 {
			return taps
		}
		return p.fold(taps, tapAxis)
	}
	run, runs, rest := s, s, s
	run.Size, run.Stride, run.count = runLength, 1, s.length-(runLength-1)*s.Dilation
	runs.Size, runs.Dilation, runs.length = s.Size/runLength, runLength*s.Dilation, run.count
	rest.Size = s.Size % runLength
	folded := p.slide(p.slide(parts, run, 0), runs, 0)
	if rest.Size == 0 {
		return folded
	}
	for i, tail := range p.slide(parts, rest, runs.Size*runs.Dilation) {
		folded[i] = graph.Concat(tapAxis, folded[i], tail)
	}
	return p.fold(folded, tapAxis)
}
