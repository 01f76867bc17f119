package workload

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
)

// A drawn workload is small enough for the slowest peer, and the reference, to run it in a second or so.
const (
	mostOperations = 8e9
	mostBytes      = 96 << 20  // in its leaves
	mostElements   = 128 << 20 // in all of its values
)

// sizer draws sizes.
type sizer struct{ *rand.Rand }

// in is as likely to give a size in one octave as in another. One in three is a round number.
func (s sizer) in(least, most int) int {
	x := math.Log2(float64(least)) + s.Float64()*math.Log2(float64(most+1)/float64(least))
	if s.IntN(3) == 0 {
		x = math.Round(x)
	}
	return min(max(int(math.Exp2(x)), least), most)
}

// several returns two to four sizes.
func (s sizer) several(least, most int) []int {
	sizes := make([]int, 2+s.IntN(3))
	for i := range sizes {
		sizes[i] = s.in(least, most)
	}
	return sizes
}

func (s sizer) layers() []int {
	return slices.Concat([]int{s.in(1, 4096)}, s.several(8, 4096), []int{s.in(1, 1024)})
}

func (s sizer) encoder() []int {
	heads := s.in(1, 16)
	return []int{s.in(1, 32), s.in(4, 512), heads * s.in(16, 128), heads, s.in(32, 4096)}
}

var drawSizes = map[string]func(s sizer) []int{
	"mlp":     sizer.layers,
	"gated":   func(s sizer) []int { return []int{s.in(1, 512), s.in(64, 4096), s.in(128, 8192)} },
	"attn":    func(s sizer) []int { return []int{s.in(1, 32), s.in(1, 16), s.in(8, 2048), s.in(16, 160)} },
	"encoder": sizer.encoder,
	"chain":   func(s sizer) []int { return []int{s.in(1, 100000), s.in(3, 50000)} },
	"train":   sizer.layers,
	"cnn": func(s sizer) []int {
		return []int{s.in(1, 128), 4 * s.in(2, 24), s.in(1, 8), s.in(4, 64), s.in(8, 128)}
	},
	"lstm":        func(s sizer) []int { return []int{s.in(1, 128), s.in(2, 24), s.in(4, 256), s.in(8, 512)} },
	"transformer": func(s sizer) []int { return append(s.encoder(), s.in(1, 3)) },
	"conv":        func(s sizer) []int { return []int{s.in(1, 32), s.in(4, 160), s.in(3, 512)} },
	"resnet":      func(s sizer) []int { return []int{s.in(1, 8), s.in(32, 256), []int{10, 18, 34}[s.IntN(3)]} },
	"mobile":      func(s sizer) []int { return []int{s.in(1, 32), s.in(4, 128), s.in(8, 160), s.in(32, 960)} },
	"gnn":         func(s sizer) []int { n := s.in(100, 500000); return []int{n, n * s.in(2, 32), s.in(1, 256)} },
	"kmeans":      func(s sizer) []int { return []int{s.in(100, 500000), s.in(2, 256), s.in(2, 1024)} },
	"distances":   func(s sizer) []int { return []int{s.in(1, 8192), s.in(16, 50000), s.in(2, 1024)} },
	"nbody":       func(s sizer) []int { return []int{s.in(16, 2500)} },
	"regression":  func(s sizer) []int { return []int{s.in(50, 500000), s.in(2, 2048), s.in(1, 10)} },
	"moe":         func(s sizer) []int { return []int{s.in(1, 1024), s.in(32, 1024), s.in(32, 2048), s.in(2, 32)} },
	"routed":      func(s sizer) []int { return []int{s.in(1, 32), s.in(32, 1024), s.in(32, 2048), s.in(2, 64)} },
	"stencil":     func(s sizer) []int { return []int{s.in(16, 4096), s.in(16, 4096), s.in(1, 16)} },
	"tabular": func(s sizer) []int {
		return []int{s.in(1, 8192), s.in(2, 40), s.in(10, 100000), s.in(2, 64), s.in(16, 1024)}
	},
	"kan": func(s sizer) []int { return append([]int{s.in(1, 4096)}, s.several(2, 128)...) },
}

// Draw returns random workloads. It deals from a deck with a card for each kind, and for each
// way of quantising one, so a draw of 28 or more has them all. Most of the others are in f32.
func Draw(r *rand.Rand, count int) (programs []*Program) {
	deck := slices.Sorted(maps.Keys(kinds))
	for _, name := range slices.Sorted(maps.Keys(schemes)) {
		for _, kind := range schemes[name].kinds {
			deck = append(deck, kind+":"+name)
		}
	}
	for len(programs) < count {
		r.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		for _, card := range deck[:min(len(deck), count-len(programs))] {
			programs = append(programs, sizer{r}.program(card))
		}
	}
	return programs
}

// program draws until it has a workload that exists and is not too large.
func (s sizer) program(card string) *Program {
	for {
		kind, precision, quantised := strings.Cut(card, ":")
		sizes := drawSizes[kind](s)
		if !quantised {
			precision = string([]Type{F32, F32, F32, F64, BF16}[s.IntN(5)])
		} else if schemes[precision].bits > 0 {
			sizes[1], sizes[2] = sizes[1]-sizes[1]%GroupSize, sizes[2]-sizes[2]%GroupSize
		}
		list := strings.ReplaceAll(strings.Trim(fmt.Sprint(sizes), "[]"), " ", ",")
		if p, err := Parse(kind + ":" + precision + ":" + list); err == nil && p.modest() {
			return p
		}
	}
}

func (p *Program) modest() bool {
	bytes, elements := 0, 0
	for _, v := range p.Values {
		if elements += v.Size(); v.HasData() {
			bytes += v.Size() * v.Type.format().size
		}
	}
	operations := p.Cost().Operations
	if p.scheme != nil {
		operations *= bytesInWord
	}
	return operations <= mostOperations && bytes <= mostBytes && elements <= mostElements
}
