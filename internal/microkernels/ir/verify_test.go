package ir

import (
	"strings"
	"testing"

	"github.com/kiln/kiln/layouts"
)

func TestEveryOpHasAName(t *testing.T) {
	for op := Const; op <= If; op++ {
		if name := op.String(); name == "" || strings.HasPrefix(name, "op(") {
			t.Errorf("op %d has no name", uint8(op))
		}
	}
}

func TestVerifyRejects(t *testing.T) {
	var (
		b             *Builder
		data          Buffer
		first, end, x Value
	)
	yield := func(values ...Value) func() []Value { return func() []Value { return values } }
	for want, spoil := range map[string]func(){
		"3 lanes is not a power of two": func() { b.fn.Lanes = 3 },
		"does not fit its memory":       func() { b.Scratch(layouts.Float32, 4); b.fn.Scratch = 8 },
		"(add): v6 is not in scope": func() {
			var counter Value
			b.Loop(first, end, 1, func(i Value) { counter = i })
			b.here(Instr{Op: Add, Type: Index, Args: [3]Value{first, counter}})
		},
		"(sqrt): v4 is not in scope": func() {
			b.Unary(Sqrt, x)
			code := b.fn.Body.Code
			code[0], code[1] = code[1], code[0]
		},
		"v4 is defined twice":                     func() { b.fn.Body.Code = append(b.fn.Body.Code, x) },
		"malformed instruction":                   func() { b.here(Instr{Op: For}) },
		"1 operands, want 2":                      func() { b.Unary(Add, x) },
		"operands are [f32 f64], want [f32 f32]":  func() { b.Add(x, b.Number(F64, 1)) },
		"operands are [f32 i32], want [f32 f32]":  func() { b.Less(x, b.Number(I32, 1)) },
		"want [mask f32 f32]":                     func() { b.Select(x, x, x) },
		"operands are [f32], want [index]":        func() { b.Load(data, x, 1) },
		"operands are [i32], want [f32]":          func() { b.Store(data, b.Int(0), b.Number(I32, 1), 1) },
		"(shiftleft): not defined for f32":        func() { b.ShiftLeft(x, x) },
		"(div): not defined for index":            func() { b.Div(first, end) },
		"(ramp): not defined for f32":             func() { b.Ramp(F32, 1) },
		"(bitcast): not defined from f32 to u64":  func() { b.Bitcast(U64, x) },
		"(convert): not defined from mask to f32": func() { b.Convert(F32, b.Less(x, x)) },
		"pattern 0 does not fit":                  func() { b.Swap(x, 2); b.fn.Patterns[0][1] = 8 },
		"bad count 5":                             func() { b.Load(data, first, 5) },
		"bad count 0":                             func() { b.Store(data, first, x, 0) },
		"4 elements at 5 lie outside b0":          func() { b.Load(data, b.Int(5), 4) },
		"1 elements at -1 lie outside b0":         func() { b.LoadSplat(data, b.Int(-1)) },
		"at 134217728 lie outside b0":             func() { b.LoadSplat(data, b.Int(2*MaxDisplacement)) },
		"displacement":                            func() { b.fn.Instrs[x].Imm = MaxDisplacement + 1 },
		"b7 does not exist":                       func() { b.fn.Instrs[x].Buffer = 7 },
		"step 0 is not positive":                  func() { b.Loop(first, end, 0, func(Value) {}) },
		"yields are [index], want [f32]":          func() { b.If(first, end, yield(x), yield(first)) },
		"yields are [], want [f32]": func() {
			b.For(first, end, 1, []Value{x}, func(Value, []Value) []Value { return nil })
		},
	} {
		b = NewBuilder(4)
		first, end = b.Tasks()
		data = b.Argument(layouts.Float32, 8)
		x = b.Load(data, b.Int(4), 4)
		if err := b.fn.Verify(); err != nil {
			t.Fatal(err)
		}
		spoil()
		if err := b.fn.Verify(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
