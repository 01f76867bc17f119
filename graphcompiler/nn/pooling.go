package nn

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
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
	t := x.Shape.DType
	if op == graph.OpAdd || op == graph.OpMul { // so that only the last step rounds
		x = Widen(x)
	}
	p := pool{[]*graph.Node{graph.Neutral(op, x)}, func(parts []*graph.Node) []*graph.Node {
		return []*graph.Node{graph.ReduceKeep(op, parts[0], tapAxis)}
	}}
	return graph.Convert(p.over("reduce window", windows, x)[0], t)
}

// SelectAndScatter is the gradient of ReduceWindow by graph.OpMax or graph.OpMin.
// Starting from zeros of x's shape, it adds each element of source where its
// window of x has the first such extreme, or the first NaN.
func SelectAndScatter(op graph.Op, x, source *graph.Node, windows []Window) *graph.Node {
	const name = "select and scatter"
	args := []*graph.Node{x, source}
	if bad := graph.Failed(args...); bad != nil {
		return bad
	}
	if op != graph.OpMax && op != graph.OpMin || !op.Accepts(x.Shape.DType) {
		return graph.Errorf(name, args, "%v cannot select among %v", op, x.Shape.DType)
	}
	size := x.Shape.Size()
	positions := graph.Reshape(x.Graph().Iota(layouts.NewShape(indexType(size), size), 0), x.Shape.Dims...)
	nowhere := graph.ScalarLike(positions, float64(size))
	p := pool{[]*graph.Node{graph.Neutral(op, x), nowhere}, func(parts []*graph.Node) []*graph.Node {
		extreme := graph.ReduceKeep(op, parts[0], tapAxis)
		return []*graph.Node{extreme, graph.ReduceKeep(graph.OpMin, graph.Select(attains(parts[0], extreme), parts[1], nowhere), tapAxis)}
	}}
	chosen := p.over(name, windows, x, positions)
	if bad := graph.Failed(chosen...); bad != nil {
		return bad
	}
	if !source.Shape.Equal(chosen[0].Shape) {
		return graph.Errorf(name, args, "the source must be %v, an element for each window", chosen[0].Shape)
	}
	count, zeros := source.Shape.Size(), graph.Broadcast(graph.ScalarLike(x, 0), x.Shape.Dims...)
	return graph.Scatter(graph.OpAdd, zeros, graph.Reshape(chosen[1], count), graph.Reshape(source, count), graph.Rows(size))
}

// A pool reduces windows of several tensors together. As neither the order nor
// the grouping matters to it, it does so an axis at a time.
type pool struct {
	fills []*graph.Node
	// fold takes each tensor as [outer, place, tap, inner], and leaves one tap.
	fold func(parts []*graph.Node) []*graph.Node
}

const (
	tapAxis = 2
	// Windows that take each element more than twice this often share the results of runs this long.
	runLength = 8
)

func (p pool) over(op string, windows []Window, parts ...*graph.Node) []*graph.Node {
	x, dims := parts[0], parts[0].Shape.Dims
	if len(windows) != len(dims) {
		return []*graph.Node{graph.Errorf(op, []*graph.Node{x}, "there are windows for %d axes", len(windows))}
	}
	for a, w := range windows {
		s, err := w.along(dims[a])
		if err == nil {
			dims = resized(dims, a, s.count)
			err = layouts.Shape{DType: x.Shape.DType, Dims: dims}.Check()
		}
		if err != nil {
			return []*graph.Node{graph.Errorf(op, []*graph.Node{x}, "axis %d: %w", a, err)}
		}
		var laid sliding
		for i := range parts {
			parts[i], laid = s.layOut(around(parts[i], a), p.fills[i], 1)
		}
		parts = mapped(p.slide(parts, laid, 0), func(x *graph.Node) *graph.Node { return graph.Reshape(x, dims...) })
	}
	return parts
}

// slide folds the windows that lie along the second axis of each part, from an offset on.
func (p pool) slide(parts []*graph.Node, s sliding, offset int) []*graph.Node {
	if bad := graph.Failed(parts...); bad != nil {
		return slices.Repeat([]*graph.Node{bad}, len(parts))
	}
	if s.count == 0 || s.Size <= 2*runLength*(s.length/s.count) || s.Size < 2*runLength {
		taps := mapped(parts, func(x *graph.Node) *graph.Node {
			outer, inner := x.Shape.Dims[0], layouts.Product(x.Shape.Dims[2:])
			return graph.View(x, []int{outer, s.count, s.Size, inner},
				layouts.Strided{Offset: offset * inner, Strides: []int{s.length * inner, s.Stride * inner, s.Dilation * inner, 1}})
		})
		if s.Size == 1 {
			return taps
		}
		return p.fold(taps)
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
	return p.fold(folded)
}

func mapped(nodes []*graph.Node, f func(*graph.Node) *graph.Node) []*graph.Node {
	results := make([]*graph.Node, len(nodes))
	for i, n := range nodes {
		results[i] = f(n)
	}
	return results
}
