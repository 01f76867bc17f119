package tile

import (
	"slices"
	"testing"
)

func TestPanelsPlaceEachElementOnce(t *testing.T) {
	p := Panels{Rows: 2, Columns: 5, Width: 3}
	got := make([]int, p.Size())
	for i := range 10 {
		got[p.At(i/5, i%5)] = i + 1
	}
	if want := []int{1, 2, 3, 6, 7, 8, 4, 5, 0, 9, 10, 0}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
