package nn

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// Each of these blocks is a function of a key and a counter, both in Uint64 parts.

func threeFryBlock(key, counter []*graph.Node) []*graph.Node {
	k, c := wordsOf(key), wordsOf(counter)
	k = append(k, xor(xor(k[0], k[1]), graph.ScalarLike(k[0], 0x1BD11BDA)))
	a, b := graph.Add(c[0], k[0]), graph.Add(c[1], k[1])
	for stage := 1; stage <= 5; stage++ {
		for _, count := range [2][4]int{{17, 29, 16, 24}, {13, 15, 26, 6}}[stage%2] {
			a = graph.Add(a, b)
			b = xor(rotateLeft(b, count), a)
		}
		a, b = graph.Add(a, k[stage%3]), graph.Add(b, plus(k[(stage+1)%3], float64(stage)))
	}
	return []*graph.Node{a, b}
}

func splitMixBlock(key, counter []*graph.Node) []*graph.Node {
	scaled := func(x *graph.Node, factor uint64) *graph.Node {
		return graph.Mul(x, key[0].Graph().ScalarBits(layouts.Uint64, factor))
	}
	folded := func(x *graph.Node, count int) *graph.Node { return xor(x, shiftRight(x, count)) }
	x := graph.Add(key[0], scaled(plus(counter[0], 1), 0x9E3779B97F4A7C15))
	return []*graph.Node{folded(scaled(folded(scaled(folded(x, 30), 0xBF58476D1CE4E5B9), 27), 0x94D049BB133111EB), 31)}
}

func chaChaBlock(key, counter []*graph.Node) []*graph.Node {
	word := func(bits uint64) *graph.Node { return key[0].Graph().ScalarBits(layouts.Uint32, bits) }
	start := slices.Concat([]*graph.Node{word(0x61707865), word(0x3320646E), word(0x79622D32), word(0x6B206574)}, // "expand 32-byte k"
		wordsOf(key), wordsOf(counter), []*graph.Node{word(0), word(0)})
	x := slices.Clone(start)
	for round := range 8 {
		for column := range 4 {
			at := func(row int) int { return 4*row + (column+row*(round%2))%4 } // odd rounds go down the diagonals
			for step, count := range []int{16, 12, 8, 7} {
				sum, term, mixed := at(0), at(1), at(3)
				if step%2 == 1 {
					sum, term, mixed = at(2), at(3), at(1)
				}
				x[sum] = graph.Add(x[sum], x[term])
				x[mixed] = rotateLeft(xor(x[mixed], x[sum]), count)
			}
		}
	}
	for i := range x {
		x[i] = graph.Add(x[i], start[i])
	}
	return x
}

// wordsOf returns the Uint32 words of some Uint64s, low first.
func wordsOf(parts []*graph.Node) (words []*graph.Node) {
	for _, x := range parts {
		words = append(words, graph.Convert(x, layouts.Uint32), graph.Convert(shiftRight(x, 32), layouts.Uint32))
	}
	return words
}

func rotateLeft(word *graph.Node, count int) *graph.Node {
	return graph.Apply(graph.OpOr, shiftLeft(word, count), shiftRight(word, 32-count))
}
