package tune

import (
	"fmt"
	"maps"
	"time"

	"github.com/kiln/kiln/internal/graphcompiler/schedule"
)

// Descend is the search for choices that need a compilation of their own, and so are tried one at a time.
// wins times some against the best so far. It ends when no change helps, or at the deadline.
func Descend(offer schedule.Offer, wins func([]schedule.Choice) (bool, error), deadline time.Time) ([]schedule.Choice, error) {
	choices, err := offer(schedule.Near(nil))
	s := &Search{Choices: choices, wishes: map[string]int{}, tried: map[string]bool{fmt.Sprint(schedule.Values(choices)): true}}
	for err == nil && time.Now().Before(deadline) && (len(s.queue) > 0 || s.refill()) {
		wishes := maps.Clone(s.wishes)
		wishes[s.queue[0].name], s.queue = s.queue[0].value, s.queue[1:]
		won := false
		if choices, err = offer(schedule.Near(wishes)); err == nil && s.isNew(choices) {
			won, err = wins(choices)
		}
		if won {
			s.Choices, s.wishes, s.lost = choices, wishes, false
		}
	}
	return s.Choices, err
}

// isNew reports whether some choices have yet to be tried, and notes that they now are.
func (s *Search) isNew(choices []schedule.Choice) bool {
	name := fmt.Sprint(schedule.Values(choices))
	tried := s.tried[name]
	s.tried[name] = true
	return !tried
}
