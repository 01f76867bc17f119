package regalloc

import "math/bits"

type bitset []uint64

func wordsFor(bits int) int { return bits/64 + 1 }

func (b bitset) set(i int) { b[i/64] |= 1 << (i % 64) }

func (b bitset) each(visit func(i int)) {
	for w, word := range b {
		for ; word != 0; word &= word - 1 {
			visit(w*64 + bits.TrailingZeros64(word))
		}
	}
}

func (b bitset) overlaps(spans []span) bool {
	for _, s := range spans {
		for w := s.start >> 6; w*64 < s.end; w++ {
			if b[w]&s.word(w) != 0 {
				return true
			}
		}
	}
	return false
}

func (b bitset) fill(spans []span) {
	for _, s := range spans {
		for w := s.start >> 6; w*64 < s.end; w++ {
			b[w] |= s.word(w)
		}
	}
}

// word returns the span's bits in word w of a bitset.
func (s span) word(w int32) uint64 {
	const all = ^uint64(0)
	return all << uint32(max(s.start-w*64, 0)) &^ (all << uint32(s.end-w*64))
}
