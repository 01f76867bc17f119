package plan

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/layouts"
)

// HasProduct reports whether any of the loops is a matrix product.
func HasProduct(loops []*Loop) bool {
	return slices.ContainsFunc(loops, func(l *Loop) bool { return l.Dot != nil })
}

// Load is what some loops ask of the machine, over all of their rows.
type Load struct {
	Products int // multiply-adds, or words multiplied
	Passed   int // bytes that one loop writes and a later one reads
	Weights  int // bytes that all rows of a matrix read
}

// LoadOf measures loops that are to run band by band.
func LoadOf(loops []*Loop) Load {
	var load Load
	written := map[*Value]bool{}
	for _, l := range loops {
		if l.Dot != nil {
			_, bytes := l.Weights()
			load.Weights += bytes
			load.Products += layouts.Product(l.Space)
		}
		for _, t := range l.Reads() {
			if v := t.From.Value.Memory(); written[v] {
				load.Passed += v.Bytes()
				delete(written, v)
			}
		}
		for _, s := range l.Stores {
			written[s.To.Value] = true
		}
	}
	return load
}

// Tallest returns how many of all the rows a band may have, if it is to stay in
// a cache of some bytes and to take about a millisecond.
func (l Load) Tallest(rows, cache int) int {
	const maxProducts, overWeights = 1 << 27, 96
	fitting := cache / 2 / (l.Passed/rows + 1)
	if l.Weights > cache/2 { // they sweep the cache anyway
		fitting = max(fitting, overWeights)
	}
	return min(fitting, maxProducts/(l.Products/rows+1))
}

// Writes reports whether the loop stores to v.
func (l *Loop) Writes(v *Value) bool {
	return slices.ContainsFunc(l.Stores, func(s Store) bool { return s.To.Value == v })
}

// ReadsFrom reports whether the loop reads what another writes.
func (l *Loop) ReadsFrom(other *Loop) bool {
	return slices.ContainsFunc(l.Reads(), func(t *Term) bool { return other.Writes(t.From.Value) })
}

// Turnover returns the bytes of weights that are read before the loops read theirs again. That
// is all of a run's, unless they recur within it, as in an unrolled recurrent net.
func Turnover(loops []*Loop, all int) int {
	most := 0
	for _, l := range loops {
		if l.Dot != nil {
			most = max(most, cmp.Or(l.Dot.Round, all))
		}
	}
	return most
}
