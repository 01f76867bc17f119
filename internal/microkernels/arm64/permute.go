package arm64

import (
	"slices"

	"github.com/kiln/kiln/internal/microkernels/ir"
)

const wordsPerVector = vectorBytes / 4

// shuffles lists the permutations that need no table: where each 32-bit word of the
// result comes from, in the two operands laid end to end.
var shuffles = []struct {
	name  string
	words [wordsPerVector]int
	bytes int32 // that EXT skips
}{
	{"trn1/4s", [...]int{0, 4, 2, 6}, 0},
	{"trn2/4s", [...]int{1, 5, 3, 7}, 0},
	{"zip1/4s", [...]int{0, 4, 1, 5}, 0},
	{"zip2/4s", [...]int{2, 6, 3, 7}, 0},
	{"uzp1/4s", [...]int{0, 2, 4, 6}, 0},
	{"uzp2/4s", [...]int{1, 3, 5, 7}, 0},
	{"zip1/2d", [...]int{0, 1, 4, 5}, 0},
	{"zip2/2d", [...]int{2, 3, 6, 7}, 0},
	{"rev64/4s", [...]int{1, 0, 3, 2}, 0},
	{"ext", [...]int{1, 2, 3, 4}, 4},
	{"ext", [...]int{2, 3, 4, 5}, 8},
	{"ext", [...]int{3, 4, 5, 6}, 12},
}

func (s *selector) permute(v ir.Value, x, y reg) reg {
	in := &s.fn.Instrs[v]
	pattern, each := s.fn.Patterns[in.Imm], in.Type.Size()/4
	if index := int32(pattern[0]); x == y && slices.Min(pattern) == slices.Max(pattern) {
		index %= int32(s.fn.Lanes)
		s.forms[v].element = lane{x, index}
		if halves := s.forms[in.Args[0]].halves; halves.index == allLanes {
			s.forms[v].halves = lane{halves.reg, index}
		}
		return s.compute("dup/"+widths[in.Type.Size()], x, index)
	}
	sources := make([]lane, len(pattern)*each)
	for i := range sources {
		from := int(pattern[i/each])
		sources[i] = lane{[2]reg{x, y}[from/s.fn.Lanes], int32(from%s.fn.Lanes*each + i%each)}
	}
	for _, operands := range [][2]reg{{x, y}, {y, x}} {
		for _, shuffle := range shuffles {
			if slices.EqualFunc(sources, shuffle.words[:len(sources)], func(want lane, word int) bool {
				return want == lane{operands[word/wordsPerVector], int32(word % wordsPerVector)}
			}) {
				return s.compute(shuffle.name, operands[0], operands[1], shuffle.bytes)
			}
		}
	}
	// An index out of range gives zero in TBL, and leaves the byte alone in TBX.
	indices := func(of reg) reg {
		return s.table(1, func(i int) int64 {
			if source := sources[i/4%len(sources)]; source.reg == of {
				return int64(4*int(source.index) + i%4)
			}
			return -1
		})
	}
	result := s.compute("tbl", x, indices(x))
	if x != y {
		s.emit("tbx", result, y, indices(y))
	}
	return result
}

// gather makes a Select among elements, by a constant mask, a lane at a time.
func (s *selector) gather(v ir.Value) (result reg, ok bool) {
	in := &s.fn.Instrs[v]
	mask := &s.fn.Instrs[in.Args[0]]
	if mask.Op != ir.LaneMask {
		return 0, false
	}
	sources := make([]lane, s.fn.Lanes)
	for i := range sources {
		from := s.forms[in.Args[2-mask.Imm>>i&1]]
		if sources[i] = from.element; from.lanes != nil {
			sources[i] = from.lanes[i]
		}
		if sources[i].reg == 0 {
			return 0, false
		}
	}
	s.forms[v].lanes, result = sources, s.compute("mov/v", sources[0].reg)
	for i, source := range sources {
		if source != (lane{sources[0].reg, int32(i)}) {
			s.emit("ins/"+widths[in.Type.Size()], result, int32(i), source.reg, source.index)
		}
	}
	return result, true
}

// lookup picks words from x and y laid end to end, by the low bits of an index.
func (s *selector) lookup(x, y, index reg) reg {
	bytes := s.shared(ir.U32, "and/16b", index, s.splat(4, int64(2*s.fn.Lanes-1)))
	bytes = s.shared(ir.U32, "mul/4s", bytes, s.splat(4, 0x04040404))
	first := s.shared(ir.U32, "eor/16b", bytes, s.splat(4, 0x03020100))
	if s.fn.Lanes < wordsPerVector {
		return s.compute("tbl", s.compute("zip1/2d", x, y), first)
	}
	return s.into(s.compute("tbl", x, first), "tbx", y, s.shared(ir.U32, "eor/16b", bytes, s.splat(4, 0x13121110)))
}
