package graph

import (
	"math"
	"slices"
	"testing"

	"github.com/kiln/kiln/layouts"
)

func TestPrinter(t *testing.T) {
	g := New()
	x := MatMul(parameter(g, layouts.Float32, 1, 2), Const(g, make([]float32, 6), 2, 3))
	Concat(0, Reduce(OpMax, Add(x, ScalarLike(x, 1)), 0), Reverse(g.Iota(layouts.NewShape(layouts.Float32, 2), 0), 0))
	const want = `%0 f32[1,2] = parameter "x"
%1 f32[2,3] = constant
%2 f32[1,1,2] = view %0 [2 2 1]
%3 f32[1,2,3] = view %1 [6 3 1]
%4 f32[1,1,3] = dot %2 %3
%5 f32[1,3] = view %4 [3 1]
%6 f32[] = constant 0x3f800000
%7 f32[1,3] = view %6 [0 0]
%8 f32[1,3] = add %5 %7
%9 f32[3] = reduce max %8 axes=[0]
%10 i32[2] = iota
%11 f32[2] = convert %10
%12 f32[2] = view %11 [-1]+1
%13 f32[5] = concat %9 %12 axes=[0]
`
	if got := g.String(); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestShapes(t *testing.T) {
	g := New()
	f := func(dims ...int) *Node { return parameter(g, layouts.Float32, dims...) }
	x := f(2, 3, 5)
	for want, n := range map[string]*Node{
		"f32[4,2,3,5]": Add(x, f(4, 1, 3, 1)),
		"f32[2,0]":     Add(f(2, 1), f(0)),
		"bool[2,3,5]":  Apply(OpLess, f(), x),
		"u32[2,3,5]":   Bitcast(x, layouts.Uint32),
		"f32[5,2,3]":   Transpose(x, 2, 0, 1),
		"f32[1,0,3]":   Slice(x, []int{0, 3, 0}, []int{2, 3, 5}, []int{math.MaxInt, 1, 2}),
		"f32[2,10,5]":  Pad(x, f(), 1, 3, 4),
		"f32[3]":       Reduce(OpMin, x, 2, 0),
		"f32[1,3,1]":   ReduceKeep(OpMul, x, 2, 0),
		"f32[2,3,7]":   MatMul(x, f(5, 7)),
		"f32[]":        MatMul(f(5), f(5)),
		"f32[3,2,7]":   Dot(x, []int{2}, []int{1}, f(5, 7, 3), []int{0}, []int{2}),
	} {
		if n.Err() != nil || n.Shape.String() != want {
			t.Errorf("got %v, want %s", n, want)
		}
	}
}

func TestBuildersKeepNoSliceOfTheCaller(t *testing.T) {
	g := New()
	dims, strides, axes, flat := []int{2, 2}, []int{1, 2}, []int{1, 0}, []int32{7}
	x := g.Parameter("x", layouts.Shape{DType: layouts.Float32, Dims: dims})
	parts := []*Node{x, View(x, dims, layouts.Strided{Strides: strides})}
	Reduce(OpAdd, Concat(0, parts...), axes...)
	g.Clone(Apply(OpSub, parts...), parts...)
	Const(g, flat)
	before := g.String()
	dims[0], strides[0], axes[0], flat[0], parts[1] = 9, 9, 9, 9, x
	if after := g.String(); after != before {
		t.Errorf("the graph changed from\n%sto\n%s", before, after)
	}
}

func TestCloneCopiesAGraph(t *testing.T) {
	g, copied := New(), New()
	x, y := parameter(g, layouts.Float32, 2, 3), parameter(g, layouts.Float32, 3)
	Reduce(OpAdd, Concat(0, MatMul(x, y), y), 0)
	for _, n := range g.Nodes() {
		var args []*Node
		for _, arg := range n.Args {
			args = append(args, copied.Nodes()[arg.ID()])
		}
		if clone := copied.Clone(n, args...); clone.Graph() != copied {
			t.Fatalf("%v became %v", n, clone)
		}
	}
	if copied.String() != g.String() || !slices.Equal(copied.Parameters(), copied.Nodes()[:2]) {
		t.Errorf("got\n%vwant\n%v", copied, g)
	}
}

func TestIsReshape(t *testing.T) {
	x := parameter(New(), layouts.Float32, 2, 1, 3)
	for n, want := range map[*Node]bool{
		x: false, Reshape(x, 6): true, Transpose(x, 1, 0, 2): true, Transpose(x, 2, 1, 0): false, SliceAxis(x, 0, 0, 1): false,
	} {
		if n.IsReshape() != want {
			t.Errorf("%v: want %v", n, want)
		}
	}
}

// Otherwise a recurrent net would keep its gates' gradients twice, for the weights and for the biases.
func TestASignatureIgnoresStepsThatAreNeverTaken(t *testing.T) {
	x := New().Parameter("x", layouts.NewShape(layouts.Float32, 2, 3))
	signature := func(strides ...int) string {
		return string(View(x, []int{1, 2, 2}, layouts.Strided{Strides: strides}).AppendSignature(nil))
	}
	if signature(0, 3, 1) != signature(6, 3, 1) || signature(0, 3, 1) == signature(0, 3, 2) {
		t.Error("views should have the same signature only if they have the same elements")
	}
}
