package graph

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/kiln/kiln/layouts"
)

func parameter(g *Graph, t layouts.DType, dims ...int) *Node {
	return g.Parameter("x", layouts.NewShape(t, dims...))
}

func TestErrorsNameTheOpTheShapesAndTheCause(t *testing.T) {
	g := New()
	f := func(dims ...int) *Node { return parameter(g, layouts.Float32, dims...) }
	x, scalar, integers, flags := f(2, 3), f(), parameter(g, layouts.Int32, 2, 3), parameter(g, layouts.Bool, 2, 3)
	const most, wraps = layouts.MaxElements, math.MaxInt/2 + 1 // 4 × wraps overflows to 0
	strided := func(offset int, strides ...int) layouts.Strided {
		return layouts.Strided{Offset: offset, Strides: strides}
	}
	for _, c := range []struct {
		node          *Node
		prefix, cause string
	}{
		{f(2, -3), "parameter(", "f32[2,-3] has a negative dimension"},
		{f(wraps, 4), "parameter(", "over the limit"},
		{parameter(g, 0), "parameter(", "no valid element type"},
		{g.Constant(nil), "constant(", "nil"},
		{Const(g, []int32{1, 2}, 3), "constant(", "i32[3] takes 3 elements, and the data has 2"},
		{g.Scalar(99, 1), "constant(", "no valid element type"},
		{g.Iota(x.Shape, 2), "iota(", "f32[2,3] has no axis 2"},
		{g.Iota(layouts.NewShape(layouts.Int32, -1), 0), "iota(", "negative"},

		{Add(x, f(2)), "add(f32[2,3], f32[2])", "3 and 2 do not broadcast"},
		{Add(x, integers), "add(f32[2,3], i32[2,3])", "types differ"},
		{Mul(f(most, 1), f(most)), "mul(", "over the limit"},
		{g.Clone(MatMul(x, f(3, 2)).Args[0], f(1, 2, 3), parameter(g, layouts.Int32, 1, 3, 2)), "dot(f32[1,2,3], i32[1,3,2])", "one numeric type"},
		{Apply(OpExp, integers), "exp(i32[2,3])", "not defined for i32"},
		{Apply(OpAnd, x, x), "and(f32[2,3], f32[2,3])", "not defined for f32"},
		{Apply(OpNeg, x, x), "neg(f32[2,3], f32[2,3])", "2 operands"},
		{Apply(OpNeg), "neg()", "0 operands"},
		{Apply(200, x), "op(200)(f32[2,3])", "not an operation"},
		{Select(x, x, x), "select(f32[2,3], ", "condition is not bool"},
		{Select(flags, x, integers), "select(bool[2,3], f32[2,3], i32[2,3])", "types differ"},
		{Convert(x, 0), "convert(f32[2,3])", "no valid element type"},
		{Bitcast(x, layouts.Int64), "bitcast(f32[2,3])", "cannot be i64"},
		{Bitcast(flags, layouts.Int32), "bitcast(bool[2,3])", "not defined for bool"},

		{Reshape(x, 4, 2), "reshape(f32[2,3])", "6 elements do not fill [4 2]"},
		{Reshape(x, -2, -3), "reshape(f32[2,3])", "negative"},
		{Reshape(f(0), wraps, 4), "reshape(f32[0])", "over the limit"},
		{Transpose(x, 1, 1), "transpose(f32[2,3])", "[1 1] is not a permutation"},
		{Transpose(x, 0), "transpose(f32[2,3])", "[0] is not a permutation"},
		{Broadcast(x, 3), "broadcast(f32[2,3])", "of [3]"},
		{Broadcast(x, 2, 4), "broadcast(f32[2,3])", "dimension 3 does not fill axis 1"},
		{Broadcast(scalar, wraps, 4), "broadcast(f32[])", "over the limit"},
		{BroadcastInDim(x, []int{2, 3}, 0, 0), "broadcast(f32[2,3])", "axes [0 0]"},
		{Slice(x, []int{0}, []int{1}, nil), "slice(f32[2,3])", "an entry for each axis"},
		{Slice(x, []int{0, 0}, []int{2, 3}, []int{1, 0}), "slice(f32[2,3])", "steps of 0"},
		{SliceAxis(x, 1, 2, 4), "slice(f32[2,3])", "2:4"},
		{SliceAxis(x, 1, 2, 1), "slice(f32[2,3])", "2:1"},
		{SliceAxis(x, -1, 0, 1), "slice(f32[2,3])", "[-1]"},
		{Reverse(x, 0, 0), "reverse(f32[2,3])", "repeated"},
		{View(x, []int{2}, strided(0)), "view(f32[2,3])", "does not suit"},
		{View(x, []int{3}, strided(0, 3)), "view(f32[2,3])", "leaves the operand"},
		{View(x, []int{3}, strided(1, -1)), "view(f32[2,3])", "leaves the operand"},
		{View(x, []int{5}, strided(0, wraps)), "view(f32[2,3])", "leaves the operand"},
		{View(f(0), nil, strided(0)), "view(f32[0])", "leaves the operand"},
		{Concat(0), "concat()", "nothing to join"},
		{Concat(2, x, x), "concat(f32[2,3]", "out of range"},
		{Concat(0, x, f(2, 4)), "concat(f32[2,3], f32[2,4])", "dimensions differ"},
		{Concat(0, x, f(2)), "concat(f32[2,3], f32[2])", "dimensions differ"},
		{Concat(0, x, integers), "concat(f32[2,3], i32[2,3])", "types differ"},
		{Concat(0, f(most), f(1)), "concat(", "over the limit"},
		{Pad(x, scalar, 2, 1, 1), "pad(f32[2,3]", "out of range"},
		{Pad(x, scalar, 0, -1, 1), "pad(f32[2,3]", "negative"},
		{Pad(x, f(3), 0, 1, 1), "pad(f32[2,3]", "scalar"},
		{Pad(x, g.Scalar(layouts.Int32, 0), 0, 1, 1), "pad(f32[2,3]", "type"},

		{TakeRows(scalar, integers), "gather(f32[]", "no axis"},
		{TakeRows(x, f(4)), "gather(f32[2,3], f32[4])", "vector of i32"},
		{TakeRows(x, integers), "gather(f32[2,3], i32[2,3])", "vector of i32"},
		{TakeRows(f(0, 3), Reshape(integers, 6)), "gather(f32[0,3], i32[6])", "0 windows"},

		{Reduce(OpAdd, x, 2), "reduce add(f32[2,3])", "out of range"},
		{ReduceKeep(OpMax, x, 1, 1), "reduce max(f32[2,3])", "repeated"},
		{Reduce(OpSub, x, 0), "reduce sub(f32[2,3])", "sub cannot reduce f32"},
		{Reduce(OpAdd, flags, 0), "reduce add(bool[2,3])", "cannot reduce bool"},
		{Reduce(OpAnd, x, 0), "reduce and(f32[2,3])", "cannot reduce f32"},
		{Reduce(200, x, 0), "reduce op(200)(f32[2,3])", "cannot reduce"},

		{MatMul(x, x), "dot(f32[2,3], f32[2,3])", "contracted dimensions [3] and [2] differ"},
		{MatMul(scalar, x), "dot(f32[], f32[2,3])", "out of range"},
		{MatMul(x, integers), "dot(f32[2,3], i32[2,3])", "one numeric type"},
		{MatMul(flags, flags), "dot(bool[2,3], bool[2,3])", "one numeric type"},
		{MatMul(f(most, 1), f(1, most)), "dot(", "over the limit"},
		{Dot(x, []int{1}, []int{0}, f(4, 3), []int{1}, []int{0}), "dot(f32[2,3], f32[4,3])", "batch dimensions [2] and [4] differ"},
		{Dot(x, []int{1}, []int{1}, x, []int{1}, []int{0}), "dot(f32[2,3], f32[2,3])", "repeated"},
	} {
		if err := c.node.Err(); err == nil || !strings.HasPrefix(err.Error(), c.prefix) || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("got %v, want %s…%s", err, c.prefix, c.cause)
		}
	}
	if err := errors.Join(g.Verify(), Add(x, x).Err()); err != nil {
		t.Errorf("bad calls spoilt the graph: %v", err)
	}
}

// Each of these takes square matrices.
var (
	unaryBuilders = map[string]func(x *Node) *Node{
		"Apply":          func(x *Node) *Node { return Apply(OpExp, x) },
		"Convert":        func(x *Node) *Node { return Convert(x, layouts.Int32) },
		"Bitcast":        func(x *Node) *Node { return Bitcast(x, layouts.Int32) },
		"ScalarLike":     func(x *Node) *Node { return ScalarLike(x, 1) },
		"View":           func(x *Node) *Node { return View(x, nil, layouts.Strided{}) },
		"Reshape":        func(x *Node) *Node { return Reshape(x, 4) },
		"Transpose":      func(x *Node) *Node { return Transpose(x, 1, 0) },
		"Broadcast":      func(x *Node) *Node { return Broadcast(x, 3, 2, 2) },
		"BroadcastInDim": func(x *Node) *Node { return BroadcastInDim(x, []int{2, 3, 2}, 0, 2) },
		"Slice":          func(x *Node) *Node { return Slice(x, []int{0, 0}, []int{1, 1}, nil) },
		"SliceAxis":      func(x *Node) *Node { return SliceAxis(x, 0, 0, 1) },
		"Reverse":        func(x *Node) *Node { return Reverse(x, 0) },
		"Concat":         func(x *Node) *Node { return Concat(0, x) },
		"Reduce":         func(x *Node) *Node { return Reduce(OpAdd, x, 0) },
		"ReduceKeep":     func(x *Node) *Node { return ReduceKeep(OpAdd, x, 0) },
	}
	binaryBuilders = map[string]func(x, y *Node) *Node{
		"Add": Add, "Sub": Sub, "Mul": Mul, "Div": Div, "MatMul": MatMul,
		"Dot":      func(x, y *Node) *Node { return Dot(x, nil, nil, y, nil, nil) },
		"Select":   func(x, y *Node) *Node { return Select(Convert(x, layouts.Bool), x, y) },
		"Concat":   func(x, y *Node) *Node { return Concat(1, x, y) },
		"TakeRows": func(x, y *Node) *Node { return TakeRows(x, Reshape(Convert(y, layouts.Int32), 4)) },
		"Pad":      func(x, y *Node) *Node { return Pad(x, Reduce(OpAdd, y, 0, 1), 0, 1, 1) },
	}
)

func TestBadOperandsPassTheirErrorOn(t *testing.T) {
	g := New()
	x := parameter(g, layouts.Float32, 2, 2)
	for _, bad := range []*Node{nil, {}, Reshape(x, 5)} {
		results := map[string]*Node{"Clone": g.Clone(bad), "Clone's operand": g.Clone(Add(x, x), x, bad),
			"Errorf": Errorf("op", []*Node{x, bad}, "a later fault")}
		for name, build := range unaryBuilders {
			results[name] = build(bad)
		}
		for name, build := range binaryBuilders {
			results[name+" on the left"], results[name+" on the right"] = build(bad, x), build(x, bad)
		}
		for name, result := range results {
			if result.String() != "error: "+bad.Err().Error() {
				t.Errorf("%s turned %q into %q", name, bad, result)
			}
		}
	}
}

func TestOperandsShareAGraph(t *testing.T) {
	x, foreign := parameter(New(), layouts.Float32, 2, 2), parameter(New(), layouts.Float32, 2, 2)
	for name, build := range binaryBuilders {
		if err := build(x, x).Err(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if err := build(x, foreign).Err(); err == nil || !strings.Contains(err.Error(), "another graph") {
			t.Errorf("%s of two graphs gave %v", name, err)
		}
	}
}

func TestCloneChecksItsOperands(t *testing.T) {
	g := New()
	x, other := parameter(g, layouts.Float32, 1, 2, 2), parameter(g, layouts.Float32, 3)
	for _, n := range []*Node{Add(x, x), Reverse(x, 1), Concat(2, x, x), Reduce(OpAdd, x, 2), Dot(x, []int{2}, []int{0}, x, []int{1}, []int{0})} {
		if g.Clone(n).Err() == nil || g.Clone(n, append([]*Node{other}, n.Args[1:]...)...).Err() == nil {
			t.Errorf("%v was cloned with operands that do not suit it", n)
		}
	}
}

// Two results with one number would be two places for the call to write, unless they can be merged.
func TestACallAndItsResultsHaveOneForm(t *testing.T) {
	g := New()
	result := g.Invoke(Routine{Results: []layouts.Shape{layouts.NewShape(layouts.Float32, 2, 3)}, Run: func(_, _ [][]byte, _ int) error { return nil }})[0]
	if err := g.Clone(result, result.Args...).Err(); err != nil {
		t.Fatal(err)
	}
	for name, change := range map[string]func(*Node){
		"type":    func(n *Node) { n.Shape.DType = layouts.Int32 },
		"dims":    func(n *Node) { n.Shape.Dims = []int{6} },
		"offset":  func(n *Node) { n.View.Offset = 1 },
		"strides": func(n *Node) { n.View.Strides = []int{1} },
		"windows": func(n *Node) { n.Windows = 1 },
		"axes":    func(n *Node) { n.Axes = []int{1} },
	} {
		other := *result
		if change(&other); g.Clone(&other, result.Args...).Err() == nil {
			t.Errorf("a result was cloned with other %s", name)
		}
		call := *result.Args[0]
		if change(&call); g.Clone(&call).Err() == nil {
			t.Errorf("a call was cloned with other %s", name)
		}
	}
}

func TestVerifyFindsDamage(t *testing.T) {
	for cause, damage := range map[string]func(nodes []*Node){
		"leaves the operand": func(n []*Node) { n[1].View.Offset = 1 },
		"dimensions differ":  func(n []*Node) { n[2].Shape.Dims = []int{4} },
		"cannot be i32":      func(n []*Node) { n[2].Shape.DType = layouts.Int32 },
		"do not suit":        func(n []*Node) { n[2].Op = OpNeg },
		"an operand":         func(n []*Node) { n[2].Args[0] = n[2] },
		"axes do not lead":   func(n []*Node) { n[3].Axes = []int{0, 1} },
		"do not fill":        func(n []*Node) { n[4].Args = n[4].Args[:1] },
		"another shape":      func(n []*Node) { n[5].Shape.Dims = []int{2} },
	} {
		g := New()
		x := parameter(g, layouts.Float32, 2, 2)
		sums := Reduce(OpAdd, Add(x, Transpose(x, 1, 0)), 1)
		Concat(0, sums, sums)
		g.Scalar(layouts.Float32, 1)
		damage(g.Nodes())
		if err := g.Verify(); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}
