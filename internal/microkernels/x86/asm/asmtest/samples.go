// Package asmtest serves the tests of x86-64 code. It turns a row of asm's table
// into sample instructions, and compares asm's bytes with those of GNU as.
package asmtest

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/microkernels/x86/asm"
)

// Sample is an instruction that fits a form.
type Sample struct {
	asm.Inst
	// Required says that the form promises that asm takes it. The table does not
	// say which instructions take a mask, so asm may refuse a masked one.
	Required bool
}

// Samples returns count instructions for each form, width and way of masking
// that an opcode has on AVX-512, or else on AVX2. Labels are numbered 1.
func Samples(op *asm.Opcode, avx512 bool, count int, r *rand.Rand) []Sample {
	var samples []Sample
	for _, form := range op.Forms {
		letters := strings.TrimRight(form, "!-")
		if !avx512 && strings.HasSuffix(form, "!") {
			continue
		}
		evex := avx512 && !strings.HasSuffix(form, "-")
		for _, width := range widths(letters, evex) {
			for i := range count {
				d := drawer{r, width, 8 << (i % 2)}
				if evex && i%3 == 2 {
					d.vectors = 32
				}
				in := asm.Inst{Op: op}
				for at, letter := range letters {
					in.Args[at] = d.operand(letter)
					for letter == 't' && slices.Contains(in.Args[:at], in.Args[at]) {
						in.Args[at] = d.operand(letter)
					}
				}
				samples = append(samples, Sample{in, true})
				if avx512 && letters != "" {
					in.Mask, in.Zero = 1+r.Int32N(7), i%2 == 1
					samples = append(samples, Sample{Inst: in})
				}
			}
		}
	}
	return samples
}

func widths(letters string, evex bool) []asm.Kind {
	all := []asm.Kind{asm.XMM, asm.YMM, asm.ZMM}
	if !evex {
		all = all[:2]
	}
	switch {
	case strings.Contains(letters, "w"):
		return all[1:]
	case strings.Contains(letters, "v"):
		return all
	}
	return all[:1]
}

// edges are where an encoding changes size, with and without EVEX's scaled displacement.
var edges = []int64{0, 0, 1, -1, 2, 4, 8, 16, 32, 64, 127, 128, -128, -129, 255, 127 * 4, 128 * 4, 127 * 16, 128 * 16,
	127 * 32, 128 * 32, 127 * 64, 128 * 64, -128 * 64, -129 * 64, math.MaxInt32, math.MinInt32}

var wideEdges = append([]int64{1 << 31, 1<<32 - 1, 1 << 32, math.MinInt32 - 1, math.MaxInt64, math.MinInt64}, edges...)

type drawer struct {
	*rand.Rand
	width   asm.Kind
	vectors int32 // how many of the registers to draw from
}

func (d drawer) operand(letter rune) asm.Operand {
	switch letter {
	case 'v', 'w':
		return asm.Register(d.width, d.Int32N(d.vectors))
	case 'h':
		return asm.Register(d.width.Half(), d.Int32N(d.vectors))
	case 'x':
		return asm.Register(asm.XMM, d.Int32N(d.vectors))
	case 'r':
		return asm.Register(asm.GPR, d.Int32N(16))
	case 'k':
		return asm.Register(asm.K, d.Int32N(8))
	case 't':
		return asm.Register(asm.TMM, d.Int32N(8))
	case 'm', 's':
		at := asm.At(d.Int32N(16), int(edges[d.IntN(len(edges))]))
		if index := d.Int32N(24); index < 16 && index != asm.RSP {
			at.Index, at.Scale = index, 1<<d.IntN(4)
		} else if letter == 's' {
			return d.operand(letter)
		}
		return at
	case 'l':
		return asm.Operand{Kind: asm.Label, Value: 1}
	case 'b':
		return asm.Immediate(d.Int64N(256) >> (4 * d.IntN(2)))
	case 'i':
		return asm.Immediate(edges[d.IntN(len(edges))])
	case 'q':
		return asm.Immediate(wideEdges[d.IntN(len(wideEdges))])
	}
	panic("asmtest: no operands for the letter " + string(letter))
}
