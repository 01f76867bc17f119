package rewrite_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

type nodes = []*graph.Node

// evaluateComplex gives vectors to build as parameters of type t, and returns its result as complex128.
func evaluateComplex(t *testing.T, dtype layouts.DType, build func(nodes) *graph.Node, inputs ...[]complex128) []complex128 {
	t.Helper()
	g := graph.New()
	var parameters nodes
	var buffers []*backend.Buffer
	for _, input := range inputs {
		b, err := backend.NewBuffer(layouts.NewShape(dtype, len(input)))
		if err != nil {
			t.Fatal(err)
		}
		for i, z := range input {
			if dtype == layouts.Complex64 {
				layouts.Elements[complex64](b.Bytes())[i] = complex64(z)
			} else {
				layouts.Elements[complex128](b.Bytes())[i] = z
			}
		}
		parameters, buffers = append(parameters, g.Parameter("z", b.Shape())), append(buffers, b)
	}
	exe, err := backend.Compile(g, nodes{graph.Convert(build(parameters), layouts.Complex128)}, backend.Options{})
	if err != nil {
		t.Fatal(err)
	}
	outputs, err := exe.Run(buffers...)
	if err != nil {
		t.Fatal(err)
	}
	return layouts.Elements[complex128](outputs[0].Bytes())
}

// gaussian returns complex numbers with small whole parts, on which sums and products are exact.
func gaussian(count int) []complex128 {
	r, values := rand.New(rand.NewPCG(1, uint64(count))), make([]complex128, count)
	for i := range values {
		values[i] = []complex128{1, 1i, -1, -1i, 1 + 1i, 1 - 1i, 2 - 1i}[r.IntN(7)]
	}
	return values
}

func tabulate(count int, f func(i int) complex128) []complex128 {
	values := make([]complex128, count)
	for i := range values {
		values[i] = f(i)
	}
	return values
}

func TestComplexKinds(t *testing.T) {
	const rows, columns = 3, 7
	in := gaussian(rows * columns)
	at := func(r, c int) complex128 { return in[r*columns+c] }
	fold := func(op graph.Op, values ...complex128) complex128 {
		total := values[0]
		for _, z := range values[1:] {
			if op == graph.OpMul {
				total *= z
			} else {
				total += z
			}
		}
		return total
	}
	numbers := func(x *graph.Node, values ...int32) *graph.Node { return graph.Const(x.Graph(), values, len(values)) }
	function := func(x *graph.Node, f func(*graph.Node) *graph.Node) graph.Function {
		return graph.NewFunction(nodes{x}, func(p nodes) nodes { return nodes{f(p[0])} })
	}
	square := func(x *graph.Node) *graph.Node { return graph.Mul(x, x) }
	type example struct {
		build func(x *graph.Node) *graph.Node
		want  []complex128
	}
	examples := map[string]example{
		"unchanged": {func(x *graph.Node) *graph.Node { return graph.Barrier(x, square(x)) }, in},
		"empty":     {func(x *graph.Node) *graph.Node { return square(graph.SliceAxis(x, 1, 2, 2)) }, nil},
		"transpose": {func(x *graph.Node) *graph.Node { return graph.Transpose(x, 1, 0) },
			tabulate(len(in), func(i int) complex128 { return at(i%rows, i/rows) })},
		"concat": {func(x *graph.Node) *graph.Node {
			return graph.Concat(1, graph.SliceAxis(x, 1, 2, columns), graph.SliceAxis(x, 1, 0, 2))
		}, tabulate(len(in), func(i int) complex128 { return at(i/columns, (i+2)%columns) })},
		"constants": {func(x *graph.Node) *graph.Node {
			g := x.Graph()
			return graph.Sub(graph.Mul(x, graph.Convert(graph.Const(g, []complex64{2 + 3i}), x.Shape.DType)), graph.Convert(graph.Const(g, in, rows, columns), x.Shape.DType))
		}, tabulate(len(in), func(i int) complex128 { return in[i] * (1 + 3i) })},
		"parts": {func(x *graph.Node) *graph.Node {
			return graph.Apply(graph.OpComplex, graph.Apply(graph.OpImag, x), graph.Apply(graph.OpReal, x))
		}, tabulate(len(in), func(i int) complex128 { return complex(imag(in[i]), real(in[i])) })},
		"to integer": {func(x *graph.Node) *graph.Node { return graph.Convert(x, layouts.Int32) },
			tabulate(len(in), func(i int) complex128 { return complex(real(in[i]), 0) })},
		"truth": {func(x *graph.Node) *graph.Node {
			one := graph.ScalarLike(x, 1)
			differs := graph.Apply(graph.OpAnd, graph.Convert(graph.Sub(x, one), layouts.Bool), graph.Apply(graph.OpNotEqual, x, one))
			return graph.Select(differs, x, graph.Select(graph.Apply(graph.OpEqual, x, one), graph.Apply(graph.OpNeg, x), one))
		}, tabulate(len(in), func(i int) complex128 { return map[bool]complex128{true: -1, false: in[i]}[in[i] == 1] })},
		"dot": {func(x *graph.Node) *graph.Node { return graph.MatMul(x, graph.Transpose(x, 1, 0)) },
			tabulate(rows*rows, func(i int) complex128 {
				return fold(graph.OpAdd, tabulate(columns, func(k int) complex128 { return at(i/rows, k) * at(i%rows, k) })...)
			})},
		"gather": {func(x *graph.Node) *graph.Node { return graph.TakeRows(x, numbers(x, 9, 0)) }, slices.Concat(in[2*columns:], in[:columns])},
		"gather at the rank limit": {func(x *graph.Node) *graph.Node {
			dims := append(slices.Repeat([]int{1}, layouts.MaxRank-1), columns)
			dims[0] = rows
			return graph.TakeRows(graph.Reshape(x, dims...), numbers(x, 1))
		}, in[columns : 2*columns]},
		"update": {func(x *graph.Node) *graph.Node {
			return graph.Scatter(graph.OpCopy, x, numbers(x, 0), graph.SliceAxis(x, 0, 2, 3), graph.Rows(rows, columns))
		}, slices.Concat(in[2*columns:], in[columns:])},
		"if": {func(x *graph.Node) *graph.Node {
			first := graph.Reshape(graph.Slice(x, []int{0, 0}, []int{1, 1}, nil))
			return graph.If(graph.Convert(first, layouts.Bool), function(x, square), function(x, func(x *graph.Node) *graph.Node { return x }), x)[0]
		}, tabulate(len(in), func(i int) complex128 { return in[i] * in[i] })},
		"while": {func(x *graph.Node) *graph.Node {
			state := nodes{x.Graph().Scalar(layouts.Int32, 3), x, x}
			return graph.While(graph.NewFunction(state, func(p nodes) nodes { return nodes{graph.Convert(p[0], layouts.Bool)} }),
				graph.NewFunction(state, func(p nodes) nodes { return nodes{graph.Sub(p[0], graph.ScalarLike(p[0], 1)), graph.Mul(p[1], p[2])} }), state...)[1]
		}, tabulate(len(in), func(i int) complex128 { return in[i] * in[i] * in[i] * in[i] })},
		"routine": {func(x *graph.Node) *graph.Node {
			return x.Graph().Invoke(graph.Routine{Name: "copy", Results: []layouts.Shape{x.Shape, x.Shape}, Tasks: 1,
				Run: func(results, args [][]byte, _ int) error {
					copy(results[0], args[0])
					copy(results[1], args[0])
					return nil
				}}, x)[1]
		}, in},
	}
	for _, op := range []graph.Op{graph.OpAdd, graph.OpMul} {
		examples["reduce all by "+op.String()] = example{func(x *graph.Node) *graph.Node { return graph.Reduce(op, x, 0, 1) }, []complex128{fold(op, in...)}}
		examples["reduce columns by "+op.String()] = example{func(x *graph.Node) *graph.Node { return graph.Reduce(op, x, 0) },
			tabulate(columns, func(c int) complex128 { return fold(op, at(0, c), at(1, c), at(2, c)) })}
		examples["scan columns by "+op.String()] = example{func(x *graph.Node) *graph.Node { return graph.Scan(op, x, 0) },
			tabulate(len(in), func(i int) complex128 {
				return fold(op, tabulate(i/columns+1, func(r int) complex128 { return at(r, i%columns) })...)
			})}
		examples["scan all by "+op.String()] = example{func(x *graph.Node) *graph.Node { return graph.Scan(op, graph.Reshape(x, len(in)), 0) },
			tabulate(len(in), func(i int) complex128 { return fold(op, in[:i+1]...) })}
		examples["scatter by "+op.String()] = example{func(x *graph.Node) *graph.Node {
			return graph.Scatter(op, x, numbers(x, 0, 5, 0), x, graph.Rows(rows, columns))
		}, append(tabulate(columns, func(c int) complex128 { return fold(op, at(0, c), at(0, c), at(2, c)) }), in[columns:]...)}
	}
	for name, e := range examples {
		t.Run(name, func(t *testing.T) {
			for _, dtype := range layouts.DTypes(layouts.Complex) {
				stored := func(p nodes) *graph.Node { return e.build(graph.Reshape(p[0], rows, columns)) }
				computed := func(p nodes) *graph.Node { return stored(nodes{graph.Mul(p[0], graph.ScalarLike(p[0], 1))}) }
				for _, build := range []func(nodes) *graph.Node{stored, computed} {
					if got := evaluateComplex(t, dtype, build, in); !slices.Equal(got, e.want) {
						t.Errorf("%v: got %v, want %v", dtype, got, e.want)
					}
				}
			}
		})
	}
}

func TestComplexUpdateIsInPlace(t *testing.T) {
	g := graph.New()
	x := g.Parameter("x", layouts.NewShape(layouts.Complex64, 1000, 4))
	row := graph.TakeRows(x, graph.Const(g, []int32{1}, 1))
	exe, err := backend.Compile(g, nodes{graph.Scatter(graph.OpCopy, x, graph.Const(g, []int32{2}, 1), graph.Mul(row, row), graph.Rows(1000, 4))}, backend.Options{})
	if err != nil {
		t.Fatal(err)
	}
	data := make([]complex64, 4000)
	data[4] = 1 + 2i
	input, _ := backend.Wrap(data, 1000, 4)
	if _, err := exe.RunDonating([]*backend.Buffer{input}, []bool{true}); err != nil || data[8] != -3+4i || exe.Stats().ArenaBytes > 1024 {
		t.Errorf("the donated memory has %v, the arena has %d bytes, and the error is %v", data[8], exe.Stats().ArenaBytes, err)
	}
}
