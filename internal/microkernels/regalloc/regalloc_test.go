package regalloc_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kiln/kiln/internal/microkernels/regalloc"
)

const firstSlot = 5

func bank(first, count, spillSize int) *regalloc.Class {
	class := &regalloc.Class{SpillSize: spillSize}
	for i := range count {
		class.Registers = append(class.Registers, regalloc.Reg(first+i))
	}
	return class
}

// fixed is a physical register that belongs to no class.
const fixed regalloc.Reg = 63

// allocate checks that the program prints the same with the classes' registers, and returns it so.
func allocate(t *testing.T, w *writer, classes ...*regalloc.Class) []inst {
	t.Helper()
	want, err := interpret(w.code)
	if err != nil || len(want) == 0 {
		t.Fatalf("the program prints %v: %v", want, err)
	}
	code, end, err := regalloc.Allocate(toy{}, &w.regs, w.code, firstSlot)
	if err != nil {
		t.Fatal(err)
	}
	for i, in := range code {
		toy{}.Registers(&in, func(r *regalloc.Reg, _, _ bool) {
			if *r != fixed && !slices.ContainsFunc(classes, func(c *regalloc.Class) bool { return slices.Contains(c.Registers, *r) }) {
				t.Fatalf("instruction %d has register %d", i, *r)
			}
		})
		if in.size != 0 && (in.number < firstSlot || in.number+in.size > end || in.number%in.size != 0) {
			t.Fatalf("instruction %d has %d bytes at %d, and the slots lie from %d to %d", i, in.size, in.number, firstSlot, end)
		}
	}
	if got, err := interpret(code); err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %v, %v\nwant %v\nfrom %v", got, err, want, code)
	}
	return code
}

func count(code []inst, ops ...string) int {
	return len(slices.DeleteFunc(slices.Clone(code), func(in inst) bool { return !slices.Contains(ops, in.op) }))
}

type value struct {
	regalloc.Reg
	class    *regalloc.Class
	constant bool
}

// randomBlock writes code that may use and change the values in scope.
func randomBlock(w *writer, r *rand.Rand, classes []*regalloc.Class, scope []value, depth int) {
	scope = slices.Clone(scope)
	pick := func() value { return scope[r.IntN(len(scope))] }
	define := func(class *regalloc.Class, op string, from ...regalloc.Reg) {
		scope = append(scope, value{w.emit(op, w.regs.Variable(class), r.IntN(1000), from...), class, false})
	}
	inner := func() { randomBlock(w, r, classes, scope, depth-1) }
	for range r.IntN(6 + 6*depth) {
		x, y, class := pick(), pick(), classes[r.IntN(len(classes))]
		switch move := r.IntN(10); {
		case move == 0:
			scope = append(scope, value{w.emit("set", w.regs.Constant(class), r.IntN(1000)), class, true})
		case move == 1:
			define(x.class, "copy", x.Reg)
		case move <= 3 && !x.constant && x.class == y.class:
			w.emit("copy", x.Reg, 0, y.Reg)
		case move <= 5 && !x.constant:
			w.emit("update", x.Reg, 0, y.Reg, pick().Reg)
		case move == 6 && depth > 0:
			w.loop(class, 1+r.IntN(3), inner)
		case move == 7 && depth > 0:
			w.branch(x.Reg, inner, inner)
		default:
			define(class, "mix", x.Reg, y.Reg)
		}
	}
	for _, v := range scope {
		if r.IntN(3) == 0 {
			w.emit("print", none, 0, v.Reg)
		}
	}
}

func TestRandomProgramsKeepTheirMeaning(t *testing.T) {
	const programs = 1500
	spilled := 0
	for seed := range uint64(programs) {
		r, w := rand.New(rand.NewPCG(seed, 0)), &writer{}
		classes := []*regalloc.Class{bank(0, 3+r.IntN(6), 2), bank(16, 3+r.IntN(6), 8)}
		first := w.variable(classes[1], int(seed))
		randomBlock(w, r, classes, []value{{w.emit("set", fixed, 7), classes[0], false}, {first, classes[1], false}}, r.IntN(4))
		w.emit("print", none, 0, first, fixed)
		spilled += min(count(allocate(t, w, classes...), "spill"), 1)
	}
	if spilled < programs/4 || spilled == programs {
		t.Errorf("%d of %d programs spill", spilled, programs)
	}
}

func TestAnInnerLoopThatFitsDoesNotSpill(t *testing.T) {
	w, class := &writer{}, bank(0, 6, 8)
	var outer []regalloc.Reg
	for i := range 10 {
		outer = append(outer, w.variable(class, i))
	}
	stir := func(with regalloc.Reg) {
		for range 5 { // so these are used far more often than the inner loop's values
			for _, v := range outer {
				w.emit("update", v, 0, with)
			}
		}
	}
	var top int
	w.loop(class, 3, func() {
		stir(outer[0])
		// With the counter and one product, these fill the registers.
		sums, factor := []regalloc.Reg{w.variable(class, 1), w.variable(class, 2)}, w.emit("set", w.regs.Constant(class), 9)
		top = w.loop(class, 4, func() {
			for _, sum := range sums {
				next := w.emit("copy", w.regs.Variable(class), 0, sum)
				w.emit("update", next, 0, w.emit("mix", w.regs.Variable(class), 0, factor, outer[3]))
				w.emit("copy", sum, 0, next)
			}
		})
		w.emit("update", sums[0], 0, sums[1])
		stir(sums[0])
	})
	for _, v := range outer {
		w.emit("print", none, 0, v)
	}
	code := allocate(t, w, class)
	find := func(op string) int {
		return slices.IndexFunc(code, func(in inst) bool { return in.op == op && in.number == top })
	}
	if inner := code[find("label"):find("ifPositive")]; count(inner, "spill", "reload", "set", "copy") != 0 {
		t.Errorf("the inner loop is %v", inner)
	}
	if count(code, "spill") == 0 {
		t.Error("the outer loop does not spill")
	}
}

func TestConstantsAreRemadeNotSpilled(t *testing.T) {
	w, class := &writer{}, bank(0, 3, 8)
	var constants []regalloc.Reg
	for i := range 8 {
		constants = append(constants, w.emit("set", w.regs.Constant(class), i))
	}
	sum := w.variable(class, 0)
	w.loop(class, 3, func() {
		for _, c := range constants {
			w.emit("update", sum, 0, c)
		}
	})
	w.emit("print", none, 0, sum)
	if code := allocate(t, w, class); count(code, "spill", "reload") != 0 {
		t.Errorf("got %v", code)
	}
}

func TestTooFewRegistersIsAnError(t *testing.T) {
	w, class := &writer{}, bank(0, 2, 8)
	w.emit("print", none, 0, w.variable(class, 1), w.variable(class, 2), w.variable(class, 3))
	if code, _, err := regalloc.Allocate(toy{}, &w.regs, w.code, 0); err == nil {
		t.Errorf("three operands fit two registers: %v", code)
	}
}

func TestARegisterIsNotGivenWhatItHolds(t *testing.T) {
	w, class := &writer{}, bank(0, 3, 8)
	var all []regalloc.Reg
	for i := range 8 {
		all = append(all, w.variable(class, i))
	}
	for _, v := range all {
		for range 10 {
			w.emit("print", none, 0, v)
		}
	}
	if code := allocate(t, w, class); count(code, "reload") == 0 || count(code, "reload") > len(all) {
		t.Errorf("got %v", code)
	}
}
