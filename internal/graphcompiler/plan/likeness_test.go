package plan

import (
	"slices"
	"testing"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

func TestOnlyTheNamesOfValuesEscapeTheLikeness(t *testing.T) {
	sum := func(id int) (*Group, []*Value) {
		var values []*Value
		access := func() Access {
			values = append(values, &Value{ID: id + len(values), At: 64 * id, DType: layouts.Float32, Size: 8, Level: Arena})
			return Access{Value: values[len(values)-1], Strided: layouts.RowMajor([]int{8})}
		}
		s := Store{To: access(), Term: &Term{Kind: Apply, Op: graph.OpAdd, Args: []*Term{{Kind: Read, From: access()}, {Kind: Read, From: access()}}}}
		return &Group{Loops: []*Loop{{Space: []int{8}, Kept: 1, Stores: []Store{s}}}}, values
	}
	first, _ := sum(1)
	second, values := sum(10)
	want, _ := first.Likeness()
	if got, found := second.Likeness(); got != want || !slices.EqualFunc(found, values, func(p Part, v *Value) bool { return p == v.Whole() }) {
		t.Errorf("the same sum of other values has another likeness, or the values %v", found)
	}
	for name, change := range map[string]func(g *Group, x, y *Term){
		"stride":   func(_ *Group, x, _ *Term) { x.From.Strides[0] = 0 },
		"sharing":  func(_ *Group, x, y *Term) { y.From.Value = x.From.Value },
		"level":    func(_ *Group, x, _ *Term) { x.From.Value.Level = Band },
		"packing":  func(_ *Group, x, _ *Term) { x.From.Value.Packing = &Packing{} },
		"schedule": func(g *Group, _, _ *Term) { g.Schedule.Chunks = []int{4} },
	} {
		g, _ := sum(1)
		operands := g.Loops[0].Stores[0].Term.Args
		change(g, operands[0], operands[1])
		if got, _ := g.Likeness(); got == want {
			t.Errorf("a change of %s keeps the likeness", name)
		}
	}
}

func TestGroupsAreAlikeOnOtherPartsOfTheirValues(t *testing.T) {
	sum := func(level Level, first, second int) ([32]byte, []Part) {
		x := &Value{DType: layouts.Float32, Size: 64, Level: level}
		read := func(offset int) *Term {
			return &Term{Kind: Read, From: Access{Value: x, Strided: layouts.Strided{Offset: offset, Strides: []int{1}}}}
		}
		to := Access{Value: &Value{DType: layouts.Float32, Size: 8, Level: Output}, Strided: layouts.RowMajor([]int{8})}
		s := Store{To: to, Term: &Term{Kind: Apply, Op: graph.OpAdd, Args: []*Term{read(first), read(second)}}}
		return (&Group{Loops: []*Loop{{Space: []int{8}, Kept: 1, Stores: []Store{s}}}}).Likeness()
	}
	want, _ := sum(Arena, 0, 8)
	if got, parts := sum(Arena, 20, 28); got != want || parts[1].First != 20 || parts[1].End != 36 {
		t.Errorf("a later step has another likeness, or the parts %v", parts)
	}
	if got, _ := sum(Arena, 20, 29); got == want {
		t.Error("reads that lie further apart keep the likeness")
	}
	want, _ = sum(Band, 0, 8)
	if got, _ := sum(Band, 20, 28); got == want {
		t.Error("another part of a band keeps the likeness, though the kernel has all of that")
	}
}
