package nn

import (
	"math"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// The axes of attention's operands. Its scores have the keys in place of the features.
const batchAxis, headAxis, positionAxis, featureAxis = 0, 1, 2, 3

// Attention is softmax(query·keyᵀ × Scale + Bias)·value, for operands of
// [batch, heads, positions, features]. Each head of the keys and values serves a
// run of the query's heads. A query that may see no key gives zeros.
// Every node here may be nil.
type Attention struct {
	Scale  float64 // 0 stands for 1 ÷ √features
	Causal bool    // query i sees keys 0 to i
	// Mask and Bias broadcast to [batch, heads, queries, keys], with the heads of
	// either operand. Bools say which keys a query sees, and numbers add to the scores.
	Mask, Bias *graph.Node
	// How many positions of each batch entry are in use. The others may hold anything.
	QueryLengths, KeyLengths *graph.Node
}

// Apply returns the query's shape, with the value's features.
func (a Attention) Apply(query, key, value *graph.Node) *graph.Node {
	if bad := a.check(query, key, value); bad != nil {
		return bad
	}
	weights, total := a.weights(query, key)
	sum := pairwise(weights, featureAxis, trim(value, a.KeyLengths), positionAxis)
	return ungroup(normalized(sum, total), query)
}

// Gradient carries dy, the gradient of a loss by Apply's result, back to its operands.
func (a Attention) Gradient(query, key, value, dy *graph.Node) (dQuery, dKey, dValue *graph.Node) {
	bad := a.check(query, key, value)
	if bad == nil {
		bad = checkDims("attention gradient", dy, withFeatures(query, value.Shape.Dims[featureAxis])...)
	}
	if bad != nil {
		return bad, bad, bad
	}
	shares := normalized(a.weights(query, key))
	dy = group(ConvertLike(trim(dy, a.QueryLengths), shares), key)
	dShares := pairwise(dy, featureAxis, trim(value, a.KeyLengths), featureAxis)
	dScores := times(SoftmaxGradient(shares, dShares, featureAxis), a.scale(query))
	dQuery = pairwise(dScores, featureAxis, trim(key, a.KeyLengths), positionAxis)
	dKey = pairwise(dScores, positionAxis, group(trim(query, a.QueryLengths), key), positionAxis)
	return ungroup(dQuery, query), ConvertLike(dKey, key), ConvertLike(pairwise(shares, positionAxis, dy, positionAxis), value)
}

func (a Attention) check(query, key, value *graph.Node) *graph.Node {
	args := append([]*graph.Node{query, key, value}, present(a.Mask, a.Bias, a.QueryLengths, a.KeyLengths)...)
	if bad := checkHeads("attention", args); bad != nil {
		return bad
	}
	q, k := query.Shape.Dims, key.Shape.Dims
	switch {
	case q[batchAxis] != k[batchAxis] || q[featureAxis] != k[featureAxis]:
		return graph.Errorf("attention", args, "the query and key must agree in batch and features")
	case !slices.Equal(k[:featureAxis], value.Shape.Dims[:featureAxis]):
		return graph.Errorf("attention", args, "the key and value must agree in batch, heads and positions")
	case q[headAxis]%k[headAxis] != 0:
		return graph.Errorf("attention", args, "%d key heads do not divide %d query heads", k[headAxis], q[headAxis])
	}
	scores := withFeatures(query, k[positionAxis])
	for _, mask := range present(a.Mask, a.Bias) {
		if !mask.Shape.DType.Is(layouts.Logical|layouts.Number) || !fills(perQueryHead(mask, query, key), scores...) {
			return graph.Errorf("attention", args, "%v is not bools or real numbers that broadcast to the scores, %v", mask.Shape, scores)
		}
	}
	for _, lengths := range present(a.QueryLengths, a.KeyLengths) {
		if !lengths.Shape.DType.Is(layouts.Integer) || lengths.Shape.Size() != q[batchAxis] {
			return graph.Errorf("attention", args, "the lengths must be %d integers, and are %v", q[batchAxis], lengths.Shape)
		}
	}
	return nil
}

// checkHeads returns a failed node unless args are sound and start with a query, key and value.
func checkHeads(op string, args []*graph.Node) *graph.Node {
	if bad := graph.Failed(args...); bad != nil {
		return bad
	}
	for _, x := range args[:3] {
		if t := x.Shape.DType; !t.Is(layouts.Float) || t != args[0].Shape.DType || x.Shape.Rank() != 4 || x.Shape.Dims[headAxis] == 0 {
			return graph.Errorf(op, args, "the query, key and value need one float type, four axes and at least one head")
		}
	}
	return nil
}

func (a Attention) scale(query *graph.Node) float64 {
	if a.Scale != 0 {
		return a.Scale
	}
	return 1 / math.Sqrt(float64(max(query.Shape.Dims[featureAxis], 1)))
}

// weights returns the numerators and denominators of the softmax, grouped.
func (a Attention) weights(query, key *graph.Node) (weights, total *graph.Node) {
	dims := withFeatures(query, key.Shape.Dims[positionAxis])
	products := pairwise(group(Widen(query), key), featureAxis, key, featureAxis)
	scores := times(graph.Reshape(products, dims...), a.scale(query))
	var visible []*graph.Node
	for _, mask := range present(a.Bias, a.Mask) {
		if mask = perQueryHead(mask, query, key); mask.Shape.DType == layouts.Bool {
			visible = append(visible, mask)
		} else {
			scores = graph.Add(scores, ConvertLike(mask, scores))
		}
	}
	if a.Causal {
		places := layouts.NewShape(layouts.Int32, dims...)
		visible = append(visible, graph.Apply(graph.OpLessEqual, query.Graph().Iota(places, featureAxis), query.Graph().Iota(places, positionAxis)))
	}
	if a.QueryLengths != nil {
		visible = append(visible, inUse(a.QueryLengths, dims, positionAxis))
	}
	if a.KeyLengths != nil {
		visible = append(visible, inUse(a.KeyLengths, dims, featureAxis))
	}
	hidden := graph.ScalarLike(scores, math.Inf(-1))
	for _, condition := range visible {
		scores = graph.Select(condition, scores, hidden)
	}
	scores = group(scores, key)
	peak := graph.ReduceKeep(graph.OpMax, scores, featureAxis)
	weights = graph.Apply(graph.OpExp, graph.Sub(scores, orZero(graph.Apply(graph.OpNotEqual, peak, hidden), peak)))
	return weights, graph.ReduceKeep(graph.OpAdd, weights, featureAxis)
}

// normalized returns x ÷ total, or 0 where that is 0.
func normalized(x, total *graph.Node) *graph.Node {
	return orZero(graph.Apply(graph.OpNotEqual, total, graph.ScalarLike(total, 0)), graph.Mul(x, graph.Div(graph.ScalarLike(total, 1), total)))
}

// pairwise multiplies the matrices of each head, in the type of x.
func pairwise(x *graph.Node, xAxis int, y *graph.Node, yAxis int) *graph.Node {
	heads := []int{batchAxis, headAxis}
	return graph.Dot(x, []int{xAxis}, heads, ConvertLike(y, x), []int{yAxis}, heads)
}

// group stacks the positions of the query heads that share a head of key.
func group(x, key *graph.Node) *graph.Node {
	if bad := graph.Failed(x); bad != nil {
		return bad
	}
	d, heads := x.Shape.Dims, key.Shape.Dims[headAxis]
	return graph.Reshape(x, d[batchAxis], heads, d[headAxis]/heads*d[positionAxis], d[featureAxis])
}

// ungroup gives x the heads and the type of the query.
func ungroup(x, query *graph.Node) *graph.Node {
	if bad := graph.Failed(x); bad != nil {
		return bad
	}
	return graph.Reshape(ConvertLike(x, query), withFeatures(query, x.Shape.Dims[featureAxis])...)
}

func withFeatures(x *graph.Node, features int) []int {
	return append(slices.Clone(x.Shape.Dims[:featureAxis]), features)
}

// perQueryHead repeats a mask that has the heads of the key.
func perQueryHead(mask, query, key *graph.Node) *graph.Node {
	axis, heads := mask.Shape.Rank()-3, key.Shape.Dims[headAxis]
	if axis < 0 || heads == 1 || mask.Shape.Dims[axis] != heads {
		return mask
	}
	return repeat(mask, axis, query.Shape.Dims[headAxis]/heads, false)
}

// repeat makes an axis so many times as long: each element in turn, or, if tiled, the whole of it.
func repeat(x *graph.Node, axis, count int, tiled bool) *graph.Node {
	if bad := graph.Failed(x); bad != nil {
		return bad
	}
	dims, at := slices.Clone(x.Shape.Dims), axis+1
	if tiled {
		at = axis
	}
	copies := graph.BroadcastInDim(x, slices.Insert(slices.Clone(dims), at, count), ints.Others(len(dims)+1, at)...)
	dims[axis] *= count
	return graph.Reshape(copies, dims...)
}

// inUse reports which places along an axis of dims come before their batch entry's length.
func inUse(lengths *graph.Node, dims []int, axis int) *graph.Node {
	lengths = graph.Reshape(Widen(lengths), dims[batchAxis], 1, 1, 1)
	return graph.Apply(graph.OpLess, lengths.Graph().Iota(layouts.NewShape(lengths.Shape.DType, dims...), axis), lengths)
}

// trim zeroes the positions that are not in use, as a weight of 0 would not hide a NaN.
func trim(x, lengths *graph.Node) *graph.Node {
	if lengths == nil {
		return x
	}
	return orZero(inUse(lengths, x.Shape.Dims, positionAxis), x)
}
