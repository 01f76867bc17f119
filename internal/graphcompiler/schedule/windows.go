package schedule

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
)

// slide tiles a reduction of windows that overlap, as a depthwise convolution's do, so
// that a line of them shares its loads. It reports whether the loop is of that kind.
func (s scheduler) slide(l *plan.Loop, t *plan.Tiles) bool {
	const mostTaps = 7
	taps, places := len(l.Space)-1, t.Lane-1
	if places < 0 || len(l.Stores) > 1 || !l.Light() || l.Space[taps] > mostTaps || !slices.ContainsFunc(l.Reads(), func(r *plan.Term) bool {
		step, tap := r.From.Strides[places], r.From.Strides[taps]
		return r.From.Strides[t.Lane] == 1 && step > 0 && tap > 0 && step%tap == 0 && step/tap < l.Space[taps]
	}) {
		return false
	}
	t.Sizes[places], t.Sizes[taps] = 8, l.Space[taps]
	if 8+2*l.Space[taps]+2 > s.Registers {
		t.Sizes[places] = 4
	}
	return true
}
