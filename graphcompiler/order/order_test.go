package order

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

type nodes = []*graph.Node

// evaluate gives values to build as a parameter, and returns the memory of its results.
func evaluate[T layouts.Element](t *testing.T, values []T, dims []int, build func(x *graph.Node) nodes) [][]byte {
	t.Helper()
	input, err := backend.Wrap(values, dims...)
	if err != nil {
		t.Fatal(err)
	}
	g := graph.New()
	exe, err := backend.Compile(g, build(g.Parameter("x", input.Shape())), backend.Options{})
	if err != nil {
		t.Fatal(err)
	}
	outputs, err := exe.Run(input)
	if err != nil {
		t.Fatal(err)
	}
	var results [][]byte
	for _, b := range outputs {
		results = append(results, b.Bytes())
	}
	return results
}

// expect returns the first k values and indices of a stable sort along the middle of three axes.
func expect[T layouts.Element](values []T, dims []int, k int, compare func(a, b T) int) [][]byte {
	length, inner := dims[1], dims[2]
	first, indices := make([]T, dims[0]*k*inner), make([]int32, dims[0]*k*inner)
	for line := range dims[0] * inner {
		at := func(i int) T { return values[(line/inner*length+i)*inner+line%inner] }
		order := make([]int, length)
		for i := range order {
			order[i] = i
		}
		slices.SortStableFunc(order, func(i, j int) int { return compare(at(i), at(j)) })
		for i, from := range order[:k] {
			to := (line/inner*k+i)*inner + line%inner
			first[to], indices[to] = at(from), int32(from)
		}
	}
	return [][]byte{layouts.Bytes(first), layouts.Bytes(indices)}
}

func withIndex(x *graph.Node) nodes {
	return nodes{x, x.Graph().Iota(layouts.NewShape(layouts.Int32, x.Shape.Dims...), 1)}
}

// checkType sorts random bits, special values and ties. value gives each element's place in the order.
func checkType[T layouts.Element, V cmp.Ordered](t *testing.T, value func(T) V) {
	dtype, r := layouts.DTypeOf[T](), rand.New(rand.NewPCG(6, 7))
	for _, c := range []struct {
		dims []int
		k    int
	}{{[]int{0, 3, 1}, 2}, {[]int{2, 0, 2}, 0}, {[]int{2, 1, 1}, 1}, {[]int{2, 9, 3}, 4}, {[]int{3, 100, 1}, 1}, {[]int{2, 203, 2}, 3}, {[]int{4, 3001, 1}, 40}, {[]int{1, 3000, 1}, 700}} {
		values := make([]T, layouts.Product(c.dims))
		for i := range values {
			bits, line := r.Uint64(), i/max(c.dims[1], 1)
			if special := []float64{0, math.Copysign(0, -1), math.NaN(), math.Inf(1), math.Inf(-1), 1}; line == 2 {
				bits = dtype.Bits(special[2+2*(i%2)])
			} else if line == 1 || dtype == layouts.Bool || r.IntN(200) == 0 {
				bits = dtype.Bits(special[r.IntN(len(special))])
			}
			copy(layouts.Bytes(values[i:i+1]), layouts.Bytes([]uint64{bits}))
		}
		for d, sign := range map[Direction]int{Ascending: 1, Descending: -1} {
			compare := func(x, y T) int {
				if a, b := value(x), value(y); a != a || b != b { //nolint:gocritic // a test for NaN
					return -cmp.Compare(a, b) // which puts NaNs first
				}
				return sign * cmp.Compare(value(x), value(y))
			}
			got := evaluate(t, values, c.dims, func(x *graph.Node) nodes {
				top, indices := TopK(x, c.k, 1, d)
				return append(SortBy(x, 1, d, withIndex(x)...), top, indices)
			})
			for i, want := range slices.Concat(expect(values, c.dims, c.dims[1], compare), expect(values, c.dims, c.k, compare)) {
				if !bytes.Equal(got[i], want) {
					t.Errorf("%v%v, k = %d, sign %d: result %d is wrong", dtype, c.dims, c.k, sign, i)
				}
			}
		}
	}
}

func itself[T any](x T) T { return x }

func TestEveryType(t *testing.T) {
	checkType(t, func(x bool) string { return fmt.Sprint(x) })
	checkType(t, itself[int8])
	checkType(t, itself[int16])
	checkType(t, itself[int32])
	checkType(t, itself[int64])
	checkType(t, itself[uint8])
	checkType(t, itself[uint16])
	checkType(t, itself[uint32])
	checkType(t, itself[uint64])
	checkType(t, layouts.F16.Float)
	checkType(t, layouts.BF16.Float)
	checkType(t, itself[float32])
	checkType(t, itself[float64])
}

func less(a, b *graph.Node) *graph.Node { return graph.Apply(graph.OpLess, a, b) }

// comparator returns a function of two scalars of each operand, and of the captured nodes.
func comparator(operands, captured nodes, build func(p nodes) *graph.Node) graph.Function {
	var like nodes
	for _, x := range interleave(operands, operands) {
		like = append(like, graph.ScalarLike(x, 0))
	}
	return graph.NewFunction(append(like, captured...), func(p nodes) nodes { return nodes{build(p)} })
}

func TestComparators(t *testing.T) {
	table := []int32{5, 3, 3, 9, 0, 1, 7, 3}
	low := func(x *graph.Node) *graph.Node { return graph.Apply(graph.OpAnd, x, graph.ScalarLike(x, 7)) }
	lookUp := func(table, x *graph.Node) *graph.Node {
		return graph.Reshape(graph.TakeRows(table, graph.Reshape(low(x), 1)))
	}
	byLow := func(a, b int32) int { return cmp.Compare(a&7, b&7) }
	byTable := func(a, b int32) int { return cmp.Compare(table[a&7], table[b&7]) }
	for name, c := range map[string]struct {
		build   func(p nodes) *graph.Node // of two values, two indices and the table
		compare func(a, b int32) int
		hasKey  bool
	}{
		"less":         {func(p nodes) *graph.Node { return less(p[0], p[1]) }, cmp.Compare[int32], true},
		"not greater":  {func(p nodes) *graph.Node { return graph.Apply(graph.OpLessEqual, low(p[1]), low(p[0])) }, func(a, b int32) int { return byLow(b, a) }, true},
		"captured key": {func(p nodes) *graph.Node { return less(lookUp(p[4], p[0]), lookUp(p[4], p[1])) }, byTable, true},
		"difference": {func(p nodes) *graph.Node {
			return graph.Apply(graph.OpLessEqual, graph.Sub(low(p[0]), low(p[1])), graph.Sub(graph.Reduce(graph.OpMax, p[4], 0), graph.ScalarLike(p[0], 9)))
		}, byLow, false},
		"two keys": {func(p nodes) *graph.Node {
			return graph.Select(graph.Apply(graph.OpEqual, low(p[0]), low(p[1])), less(p[1], p[0]), less(low(p[0]), low(p[1])))
		}, func(a, b int32) int { return cmp.Or(byLow(a, b), cmp.Compare(b, a)) }, false},
		"captured table": {func(p nodes) *graph.Node {
			return less(graph.Sub(lookUp(p[4], p[0]), lookUp(p[4], p[1])), graph.ScalarLike(p[0], 0))
		}, byTable, false},
		"constant": {func(p nodes) *graph.Node { return p[0].Graph().Scalar(layouts.Bool, 1) }, func(_, _ int32) int { return 0 }, false},
		"nonsense": {func(p nodes) *graph.Node { return less(low(p[0]), low(graph.Mul(p[1], p[3]))) }, nil, false},
	} {
		for _, dims := range [][]int{{0, 4, 1}, {1, 2, 1}, {2, 13, 3}, {1, 300, 1}} {
			r, values := rand.New(rand.NewPCG(8, 9)), make([]int32, layouts.Product(dims))
			for i := range values {
				values[i] = r.Int32N(100)
			}
			got := evaluate(t, values, dims, func(x *graph.Node) nodes {
				operands, captured := withIndex(x), nodes{graph.Const(x.Graph(), table, len(table))}
				f := comparator(operands, captured, c.build)
				if key, _ := keyOf(f, 2); (key != nil) != c.hasKey {
					t.Errorf("%s: the key is %v", name, key)
				}
				sorted := Sort(f, 1, operands, captured...)
				if c.compare == nil { // any permutation will do, and the indices undo it
					return SortBy(sorted[1], 1, Ascending, sorted...)
				}
				return sorted
			})
			compare := c.compare
			if compare == nil {
				compare = func(_, _ int32) int { return 0 }
			}
			if !slices.EqualFunc(got, expect(values, dims, dims[1], compare), bytes.Equal) {
				t.Errorf("%s %v: got %v", name, dims, layouts.Elements[int32](got[0]))
			}
		}
	}
}

func TestComplexOperands(t *testing.T) {
	size := func(z *graph.Node) *graph.Node { return graph.Apply(graph.OpAbs, z) }
	for _, build := range []func(p nodes) *graph.Node{
		func(p nodes) *graph.Node { return less(size(p[0]), size(p[1])) },
		func(p nodes) *graph.Node { return graph.Apply(graph.OpNot, less(size(p[1]), size(p[0]))) },
	} {
		got := evaluate(t, []complex128{3 + 4i, -1, 5i, 2 - 1i}, []int{4}, func(x *graph.Node) nodes { return Sort(comparator(nodes{x}, nil, build), 0, nodes{x}) })
		if sorted := layouts.Elements[complex128](got[0]); !slices.Equal(sorted, []complex128{-1, 2 - 1i, 3 + 4i, 5i}) {
			t.Errorf("got %v", sorted)
		}
	}
}

func TestBadCalls(t *testing.T) {
	g := graph.New()
	x, z := g.Parameter("x", layouts.NewShape(layouts.Float32, 2, 3)), g.Parameter("z", layouts.NewShape(layouts.Complex64, 3))
	ordinary := comparator(nodes{x}, nil, func(p nodes) *graph.Node { return less(p[0], p[1]) })
	top := func(_, indices *graph.Node) *graph.Node { return indices }
	for want, n := range map[string]*graph.Node{
		"sort(f32[2,3]): there is no axis 2":     Sort(ordinary, 2, nodes{x})[0],
		"no operands":                            Sort(ordinary, 0, nil)[0],
		"the dimensions differ":                  SortBy(x, 0, Ascending, z)[0],
		"should take [c64[] c64[]]":              Sort(ordinary, 0, nodes{z})[0],
		"returns [f32[]]":                        Sort(comparator(nodes{x}, nil, func(p nodes) *graph.Node { return p[0] }), 0, nodes{x})[0],
		"the graph is nil":                       Sort(graph.Function{}, 0, nodes{x})[0],
		"sort(c64[3]): complex":                  SortBy(z, 0, Ascending, z)[0],
		"topk(c64[3]): complex":                  top(TopK(z, 1, 0, Ascending)),
		"topk(f32[2,3]): axis 0 does not have 3": top(TopK(x, 3, 0, Ascending)),
		"another graph":                          SortBy(x, 0, Ascending, graph.New().Parameter("y", x.Shape))[0],
		"a node is nil":                          top(TopK(nil, 1, 0, Ascending)),
	} {
		if n.Err() == nil || !strings.Contains(n.Err().Error(), want) {
			t.Errorf("got %v, want %q", n.Err(), want)
		}
	}
}

func TestWarmRunsAllocateNothing(t *testing.T) {
	g := graph.New()
	x := g.Parameter("x", layouts.NewShape(layouts.Float32, 3000))
	top, _ := TopK(x, 20, 0, Descending)
	exe, err := backend.Compile(g, nodes{top, SortBy(x, 0, Ascending, x)[0]}, backend.Options{})
	if err != nil {
		t.Fatal(err)
	}
	input, _ := backend.NewBuffer(x.Shape)
	for i := range x.Shape.Size() {
		layouts.Elements[float32](input.Bytes())[i] = float32(i * 7919 % 3001)
	}
	inputs := []*backend.Buffer{input}
	outputs, err := exe.Run(input)
	least := math.Inf(1)
	for range 50 { // a pool may drop what it holds, and does so at random under the race detector
		least = min(least, testing.AllocsPerRun(1, func() { err = cmp.Or(err, exe.RunInto(outputs, inputs)) }))
	}
	if least > 0 || err != nil {
		t.Errorf("%v allocations, and the error is %v", least, err)
	}
}
