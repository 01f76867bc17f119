package main

import (
	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
)

const (
	f32, f64, bf16 = dtypes.Float32, dtypes.Float64, dtypes.BFloat16
	i8, i32, i64   = dtypes.Int8, dtypes.Int32, dtypes.Int64
)

type (
	types    = []dtypes.DType
	value    = compute.Value
	function = compute.Function
)

var (
	floats   = types{f32, f64, bf16}
	integers = types{i32, i64, i8}
	numbers  = types{f32, f64, bf16, i32, i64, i8}
)

func unaryRows(s size, add adder) {
	for _, op := range []struct {
		name  string
		apply func(function, value) (value, error)
		types types
	}{
		{"Neg", function.Neg, numbers},
		{"Abs", function.Abs, types{f32, i32}},
		{"Floor", function.Floor, types{f32, f64}},
		{"Sqrt", function.Sqrt, floats},
		{"Exp", function.Exp, floats},
		{"Log", function.Log, floats},
		{"Tanh", function.Tanh, floats},
		{"Logistic", function.Logistic, types{f32}},
		{"Erf", function.Erf, types{f32, f64}},
		{"Sin", function.Sin, types{f32, f64}},
		{"BitCount", function.BitCount, integers},
	} {
		for _, t := range op.types {
			add(func(g *graph) []value { return one(op.apply(g, g.input(t, s.matrix()...))) }, op.name, t)
		}
	}
}

type binaryOp struct {
	name  string
	apply func(function, value, value) (value, error)
	types types
}

func (op binaryOp) of(t dtypes.DType, left, right []int) program {
	return func(g *graph) []value { return one(op.apply(g, g.input(t, left...), g.input(t, right...))) }
}

func binaryRows(s size, add adder) {
	pairRows(s, add, []binaryOp{
		{"Add", function.Add, numbers},
		{"Mul", function.Mul, numbers},
		{"Div", function.Div, numbers},
		{"Max", function.Max, numbers},
		{"Rem", function.Rem, types{f32, i32}},
		{"Pow", function.Pow, types{f32, f64}},
		{"Xor", function.BitwiseXor, integers},
	})
}

func compareRows(s size, add adder) {
	pairRows(s, add, []binaryOp{
		{"Less", function.LessThan, numbers},
		{"Equal", function.Equal, types{f32, i32}},
	})
}

// pairRows gives each op operands of one shape, and the first op broadcast ones too.
func pairRows(s size, add adder, ops []binaryOp) {
	for _, op := range ops {
		for _, t := range op.types {
			add(op.of(t, s.matrix(), s.matrix()), op.name, t)
		}
	}
	first, row, column := ops[0], []int{1, s.side}, []int{s.side, 1}
	for _, t := range (types{f32, i64, bf16}) {
		add(first.of(t, s.matrix(), nil), first.name+"-scalar", t)
		add(first.of(t, s.matrix(), row), first.name+"-row", t)
		add(first.of(t, s.matrix(), column), first.name+"-column", t)
		add(first.of(t, column, row), first.name+"-outer", t)
	}
}

func convertRows(s size, add adder) {
	for _, pair := range []types{{f32, f64}, {f32, bf16}, {f32, i32}, {f32, i64}, {f32, i8}, {f64, i64}, {i32, i64}, {i32, i8}} {
		for i, from := range pair {
			add(func(g *graph) []value { return one(g.ConvertDType(g.input(from, s.matrix()...), pair[1-i])) }, from, pair[1-i])
		}
	}
	add(func(g *graph) []value { return one(g.ConvertDType(g.input(dtypes.Bool, s.matrix()...), f32)) }, dtypes.Bool, f32)
}

func whereRows(s size, add adder) {
	for _, t := range numbers {
		add(func(g *graph) []value {
			return one(g.Where(g.input(dtypes.Bool, s.matrix()...), g.input(t, s.matrix()...), g.input(t, s.matrix()...)))
		}, t)
	}
}
