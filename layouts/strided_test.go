package layouts

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// visit returns where m sends each point of a space, in row-major order.
func visit(m Strided, space []int) []int {
	if len(space) == 0 {
		return []int{m.Offset}
	}
	var all []int
	for i := range space[0] {
		all = append(all, visit(Strided{m.Offset + i*m.Strides[0], m.Strides[1:]}, space[1:])...)
	}
	return all
}

func randomDims(r *rand.Rand) []int {
	dims := make([]int, r.IntN(4))
	for a := range dims {
		dims[a] = []int{1, 2, 2, 3, 4, 5, 6, 8, 12}[r.IntN(9)]
	}
	return dims
}

// randomMap favours strides that are products of dimensions, as those of real views are.
func randomMap(r *rand.Rand, space, dims []int) Strided {
	m := Strided{r.IntN(2) * r.IntN(Product(dims)), RowMajor(space).Strides}
	for a := range m.Strides {
		m.Strides[a] = []int{m.Strides[a], Product(dims[r.IntN(len(dims)+1):]), r.IntN(14)}[r.IntN(3)] * []int{1, 1, 1, -1}[r.IntN(4)]
	}
	return m
}

func TestThroughAgreesWithBruteForce(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	direct, afterCuts := 0, 0
	for range 40000 {
		space, dims := randomDims(r), randomDims(r)
		m, view := randomMap(r, space, dims), randomMap(r, dims, dims)
		want := visit(m, space)
		if least, greatest := m.Span(space); least != slices.Min(want) || greatest != slices.Max(want) {
			t.Fatalf("%v over %v spans %d to %d", m, space, least, greatest)
		} else if least < 0 || greatest >= Product(dims) {
			continue
		}
		onwards := visit(view, dims)
		for i, element := range want {
			want[i] = onwards[element]
		}
		composed, cut, ok := m.Through(space, dims, view)
		count := &direct
		for ; !ok && cut != (Cut{}); count = &afterCuts {
			if cut.Inner < 2 || cut.Inner >= space[cut.Axis] || space[cut.Axis]%cut.Inner != 0 {
				t.Fatalf("%v over %v through %v over %v: %+v does not divide the space", m, space, view, dims, cut)
			}
			m, space = cut.Map(m), cut.Space(space)
			composed, cut, ok = m.Through(space, dims, view)
		}
		if !ok {
			continue
		}
		*count++
		if !slices.Equal(visit(composed, space), want) {
			t.Fatalf("%v over %v through %v over %v gave %v, which does not visit %v", m, space, view, dims, composed, want)
		}
	}
	if direct < 1000 || afterCuts < 100 {
		t.Errorf("only %d maps composed at once, and %d after cuts", direct, afterCuts)
	}
}

func TestThroughCutsOnlyWhereItMust(t *testing.T) {
	dims, transposed := []int{6, 4}, Strided{Strides: []int{1, 6}}
	for name, c := range map[string]struct {
		space []int
		m     Strided
		cut   Cut
		ok    bool
	}{
		"split":     {[]int{2, 3, 2, 2}, RowMajor([]int{2, 3, 2, 2}), Cut{}, true},
		"reversed":  {dims, Strided{23, []int{-4, -1}}, Cut{}, true},
		"diagonal":  {[]int{4}, Strided{0, []int{5}}, Cut{}, true},
		"flattened": {[]int{24}, RowMajor([]int{24}), Cut{0, 4}, false},
		"uneven":    {[]int{8, 3}, RowMajor([]int{8, 3}), Cut{}, false},
	} {
		if _, cut, ok := c.m.Through(c.space, dims, transposed); ok != c.ok || !ok && cut != c.cut {
			t.Errorf("%s: got %+v and %v", name, cut, ok)
		}
	}
}

func TestSameIgnoresUnitAxes(t *testing.T) {
	m, space := Strided{1, []int{9, 1}}, []int{1, 4}
	if !m.Same(Strided{1, []int{0, 1}}, space) || m.Same(Strided{1, []int{9, 2}}, space) || m.Same(Strided{0, m.Strides}, space) {
		t.Error("Same should compare the offset and the strides of axes that move")
	}
}
