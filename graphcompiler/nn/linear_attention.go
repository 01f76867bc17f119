package nn

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// LinearAttention is a recurrence over operands of [batch, heads, positions,
// features]. Each head of the value has a state S, of key by value features.
// At each position:
//
//	S ← S × exp(LogDecay)
//	S ← S + key ⊗ value, or with Beta, S + key ⊗ (value − key·S) × Beta
//	the result is query·S × Scale
//
// Every node here may be nil.
type LinearAttention struct {
	LogDecay *graph.Node // [batch, value heads, positions], and perhaps key features
	Beta     *graph.Node // [batch, value heads, positions]
	State    *graph.Node // [batch, value heads, key features, value features]; by default zeros
	Scale    float64     // 0 stands for 1 ÷ √features
	// UnitLength first divides each query and key by √(Σx² + 10⁻⁶).
	UnitLength bool
	// Tiled pairs value heads with key heads 0, 1, 0, 1, and not 0, 0, 1, 1.
	Tiled bool
}

// Apply returns results of the value's shape, and the last state, which has at least 32 bits.
func (l LinearAttention) Apply(query, key, value *graph.Node) (y, state *graph.Node) {
	stateDims, bad := l.check(query, key, value)
	if bad != nil {
		return bad, bad
	}
	wide := Widen(value)
	if state = graph.Broadcast(graph.ScalarLike(wide, 0), stateDims...); l.State != nil {
		state = ConvertLike(l.State, wide)
	}
	perValueHead := func(x *graph.Node) *graph.Node {
		if x = Widen(x); l.UnitLength {
			x = graph.Mul(x, Rsqrt(plus(graph.ReduceKeep(graph.OpAdd, square(x), featureAxis), 1e-6)))
		}
		return repeat(x, headAxis, stateDims[headAxis]/key.Shape.Dims[headAxis], l.Tiled)
	}
	gate := func(x *graph.Node) *graph.Node {
		return graph.Reshape(ConvertLike(x, wide), withFeatures(x, layouts.Product(x.Shape.Dims[featureAxis:]))...)
	}
	series := []*graph.Node{times(perValueHead(query), Attention{Scale: l.Scale}.scale(query)), perValueHead(key), wide}
	if l.LogDecay != nil {
		series = append(series, gate(l.LogDecay))
	}
	if l.Beta != nil {
		series = append(series, gate(l.Beta))
	}
	if bad := graph.Failed(append(series, state)...); bad != nil {
		return bad, bad
	}
	if value.Shape.Dims[positionAxis] >= chunkLength/2 && (l.LogDecay == nil || series[3].Shape.Dims[featureAxis] == 1) {
		y, state = l.inChunks(state, series)
	} else {
		y, state = recur(l.step, 1, state, series)
	}
	return ConvertLike(y, value), state
}

// step takes one position of the query, key, value, and the gates that are in use.
func (l LinearAttention) step(state *graph.Node, at []*graph.Node) (y, next *graph.Node) {
	column := func(x *graph.Node) *graph.Node {
		return graph.Transpose(x, batchAxis, headAxis, featureAxis, positionAxis)
	}
	query, key, value, gates := at[0], at[1], at[2], at[3:]
	decayed := func(x *graph.Node) *graph.Node {
		if l.LogDecay == nil {
			return x
		}
		return graph.Mul(x, column(graph.Apply(graph.OpExp, gates[0])))
	}
	recall := func(x *graph.Node) *graph.Node {
		return graph.ReduceKeep(graph.OpAdd, graph.Mul(decayed(column(x)), state), positionAxis)
	}
	if l.Beta != nil {
		value = graph.Mul(graph.Sub(value, recall(key)), gates[len(gates)-1])
	}
	// The query too reads the old state, so that one pass over it serves both.
	y = graph.Add(recall(query), graph.Mul(graph.ReduceKeep(graph.OpAdd, graph.Mul(query, key), featureAxis), value))
	return y, graph.Add(decayed(state), graph.Mul(column(key), value))
}

func (l LinearAttention) check(query, key, value *graph.Node) (stateDims []int, bad *graph.Node) {
	const op = "linear attention"
	args := append([]*graph.Node{query, key, value}, present(l.LogDecay, l.Beta, l.State)...)
	if bad := checkHeads(op, args); bad != nil {
		return nil, bad
	}
	k, v := key.Shape.Dims, value.Shape.Dims
	stateDims = []int{v[batchAxis], v[headAxis], k[featureAxis], v[featureAxis]}
	absentOr := func(x *graph.Node, dims []int) bool {
		return x == nil || x.Shape.DType.Is(layouts.Float) && slices.Equal(x.Shape.Dims, dims)
	}
	switch {
	case !query.Shape.Equal(key.Shape) || k[batchAxis] != v[batchAxis] || k[positionAxis] != v[positionAxis]:
		bad = graph.Errorf(op, args, "the query and key need one shape, with the value's batch and positions")
	case v[headAxis]%k[headAxis] != 0:
		bad = graph.Errorf(op, args, "%d key heads do not divide %d value heads", k[headAxis], v[headAxis])
	case !absentOr(l.LogDecay, v[:featureAxis]) && !absentOr(l.LogDecay, withFeatures(value, k[featureAxis])):
		bad = graph.Errorf(op, args, "the decay must be floats of %v or %v", v[:featureAxis], withFeatures(value, k[featureAxis]))
	case !absentOr(l.Beta, v[:featureAxis]):
		bad = graph.Errorf(op, args, "beta must be floats of %v", v[:featureAxis])
	case !absentOr(l.State, stateDims):
		bad = graph.Errorf(op, args, "the state must be floats of %v", stateDims)
	}
	return stateDims, bad
}

// recur carries a state through the positions of some series, so many at a time,
// in a loop. It returns the results, with the shape of the third series, and the last state.
func recur(step func(*graph.Node, []*graph.Node) (y, next *graph.Node), span int, state *graph.Node, series []*graph.Node) (y, last *graph.Node) {
	if bad := graph.Failed(series...); bad != nil {
		return bad, bad
	}
	like := series[2]
	length := like.Shape.Dims[positionAxis] / span
	switch length {
	case 0:
		return like, state
	case 1:
		return step(state, series)
	}
	results := graph.Broadcast(graph.ScalarLike(like, 0), like.Shape.Dims...)
	final := idioms.Repeat(length, append([]*graph.Node{state, results}, series...), func(now *graph.Node, p []*graph.Node) []*graph.Node {
		state, results, series := p[0], p[1], p[2:]
		y, next := step(state, idioms.Map(series, func(x *graph.Node) *graph.Node {
			w := positions(x, span)
			return graph.Reshape(graph.Gather(x, now, w), w.Dims[1:]...)
		}))
		w := positions(results, span)
		return []*graph.Node{next, graph.Scatter(graph.OpCopy, results, now, graph.Reshape(y, ints.With(w.Dims, 0, 1)...), w)}
	})
	return final[1], final[0]
}

// positions returns the windows that hold so many positions of x each.
func positions(x *graph.Node, span int) graph.Windows {
	d, strides := x.Shape.Dims, layouts.RowMajor(x.Shape.Dims).Strides
	return graph.Windows{
		Dims: []int{d[positionAxis] / span, d[batchAxis], d[headAxis], span, d[featureAxis]},
		Map:  layouts.Strided{Strides: append([]int{span * strides[positionAxis]}, strides...)},
	}
}
