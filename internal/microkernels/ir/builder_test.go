package ir

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kiln/kiln/layouts"
)

func expectListing(t *testing.T, b *Builder, want string) {
	t.Helper()
	f := b.Finish()
	if err := f.Verify(); err != nil {
		t.Error(err)
	}
	if got := "\n" + f.String(); got != want {
		t.Errorf("got:%swant:%s", got, want)
	}
}

func TestEqualPureValuesAreShared(t *testing.T) {
	b := NewBuilder(4)
	data := b.Argument(layouts.Float32, 4)
	x, y := b.Load(data, b.Int(0), 4), b.Load(data, b.Int(0), 4)
	if x == y {
		t.Error("two loads are one value, though a store might come between them")
	}
	if first, second := b.Add(x, b.Number(F32, 1)), b.Add(x, b.Number(F32, 1)); first != second {
		t.Error("equal sums are two values")
	}
	if b.Bits(F32, 0) == b.Bits(U32, 0) || b.Sub(x, y) == b.Sub(y, x) {
		t.Error("different values are one")
	}
	if b.Number(I32, -1) != b.Bits(I32, ^uint64(0)) {
		t.Error("bits beyond the lane's size tell constants apart")
	}
}

func TestInvariantsAreHoistedAndDeadCodeIsSwept(t *testing.T) {
	b := NewBuilder(4)
	data := b.Argument(layouts.Float32, 64)
	first, end := b.Tasks()
	scale := b.LoadSplat(data, b.Int(63))
	b.Loop(first, end, 1, func(row Value) {
		sum := b.For(b.Int(0), b.Int(16), 4, []Value{b.Number(F32, 0.5)}, func(i Value, sum []Value) []Value {
			x := b.Load(data, b.Add(b.Times(b.Plus(row, 1), 16), i), 4)
			b.Unary(Sqrt, b.Div(x, b.Load(data, i, 4)))
			return []Value{b.MulAdd(x, b.Mul(scale, scale), sum[0])}
		})
		b.Store(data, row, b.Swap(sum[0], 2), 1)
	})
	expectListing(t, b, `
kernel(v1: index, v2: index) lanes 4 {
  b0: f32[64] = argument 0
  v4: f32 = loadsplat b0[63]
  v22: f32 = mul v4, v4
  for v6 from v1 below v2 step 1 {
    v14: index = mul v6, 16
    v24: f32 = for v10 from 0 below 16 step 4, v11 = 0.5 {
      v16: index = add v14, v10
      v18: f32 = load b0[v16+16]
      v23: f32 = muladd v18, v22, v11
      yield v23
    }
    v26: f32 = permute v24, v24, [2 3 0 1]
    store b0[v6], v26 count 1
  }
}
`)
}

func TestBranchesAndConstantsArePrinted(t *testing.T) {
	b := NewBuilder(4)
	data, spare := b.Argument(layouts.Int32, 4), b.Scratch(layouts.Int32, 8)
	first, end := b.Tasks()
	picked := b.If(first, end, func() []Value {
		b.Prefetch(data, b.Plus(first, -4))
		return []Value{b.Splat(I32, end)}
	}, func() []Value { return []Value{b.Ramp(I32, 3)} })
	b.Store(spare, b.Int(4), b.Select(b.LaneMask(func(lane int) bool { return lane < 2 }), picked[0], b.Number(I32, -7)), 4)
	expectListing(t, b, `
kernel(v1: index, v2: index) lanes 4 {
  b0: i32[4] = argument 0
  b1: i32[8] = scratch+0
  v7: i32 = splat v2
  v9: i32 = if v1 < v2 {
    prefetch b0[v1-4]
    yield v7
  } else {
    yield ramp(3)
  }
  v14: i32 = select lanes(0x3), v9, -7
  store b1[4], v14
}
`)
}

func TestKnownControlFlowIsFolded(t *testing.T) {
	b := NewBuilder(4)
	first, end := b.Tasks()
	counter := func(i Value, _ []Value) []Value { return []Value{i} }
	yield := func(v Value) func() []Value { return func() []Value { return []Value{v} } }
	got := slices.Concat(
		b.For(first, first, 1, []Value{end}, counter),
		b.For(first, b.Plus(first, 4), 4, []Value{end}, counter),
		b.If(first, b.Plus(first, 1), yield(first), yield(end)),
		b.If(first, first, yield(first), yield(end)),
	)
	if want := []Value{end, first, first, end}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if f := b.Finish(); len(f.Body.Code) > 0 {
		t.Errorf("code is left:\n%v", f)
	}
}

func TestIndicesFold(t *testing.T) {
	b := NewBuilder(4)
	i, j := b.Tasks()
	for name, pair := range map[string][2]Value{
		"(i+2)-2":       {b.Sub(b.Plus(i, 2), b.Int(2)), i},
		"(i+5)-(i+2)":   {b.Sub(b.Plus(i, 5), b.Plus(i, 2)), b.Int(3)},
		"(i+1)+(j+2)":   {b.Add(b.Plus(i, 1), b.Plus(j, 2)), b.Plus(b.Add(i, j), 3)},
		"(i+2)·3":       {b.Times(b.Plus(i, 2), 3), b.Plus(b.Times(i, 3), 6)},
		"i·1":           {b.Times(i, 1), i},
		"(i+2)·0":       {b.Times(b.Plus(i, 2), 0), b.Int(0)},
		"min(i+1, i+4)": {b.PickLess(b.Plus(i, 1), b.Plus(i, 4)), b.Plus(i, 1)},
		"max(3, 8)":     {b.PickGreater(b.Int(3), b.Int(8)), b.Int(8)},
	} {
		if pair[0] != pair[1] {
			t.Errorf("%s is not folded", name)
		}
	}
}

func TestLargeOffsetsStayOutOfDisplacements(t *testing.T) {
	b := NewBuilder(4)
	data := b.Argument(layouts.Float32, 1<<30)
	first, _ := b.Tasks()
	for offset, want := range map[int]int64{MaxDisplacement: MaxDisplacement, MaxDisplacement + 1: 0, -MaxDisplacement - 1: 0} {
		in := b.fn.Instrs[b.Load(data, b.Plus(first, offset), 4)]
		if address := b.fn.evaluate(in.Args[0], 5) + in.Imm; in.Imm != want || address != int64(5+offset) {
			t.Errorf("5%+d has address %d and displacement %d, want displacement %d", offset, address, in.Imm, want)
		}
	}
}

// evaluate computes an index, given the value of every parameter.
func (f *Func) evaluate(v Value, param int64) int64 {
	in := f.Instrs[v]
	switch in.Op {
	case Param:
		return param
	case Const:
		return in.Imm
	}
	x, y := f.evaluate(in.Args[0], param), f.evaluate(in.Args[1], param)
	switch in.Op {
	case Add:
		return x + y
	case Sub:
		return x - y
	case Mul:
		return x * y
	case ShiftRight:
		return x >> y
	}
	panic(in.Op)
}

func TestDivModIsExact(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	divisors := []int64{MaxDividend}
	for n := range int64(300) {
		divisors = append(divisors, n+1, random.Int64N(MaxDividend)>>(n%31)+1)
	}
	for shift := 1; shift < 31; shift++ {
		divisors = append(divisors, 1<<shift-1, 1<<shift, 1<<shift+1)
	}
	for _, n := range divisors {
		b := NewBuilder(4)
		first, _ := b.Tasks()
		last := MaxDividend / n * n
		for _, x := range []int64{0, 1, n - 1, n, last - 1, last, MaxDividend, random.Int64N(MaxDividend)} {
			for _, dividend := range []Value{first, b.Int(int(x))} {
				quotient, remainder := b.DivMod(dividend, int(n))
				if q, r := b.fn.evaluate(quotient, x), b.fn.evaluate(remainder, x); q != x/n || r != x%n {
					t.Fatalf("%d divided by %d gives %d and %d", x, n, q, r)
				}
			}
		}
	}
}
