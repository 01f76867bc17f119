package schedule

import "github.com/kiln/kiln/internal/graphcompiler/plan"

// MostCopies bounds the results that a scatter is combined from.
const MostCopies = 16

// OfTraversal offers the choices of a traversal as it now is, and leaves in it those that were made last.
func OfTraversal(t *plan.Traversal) Offer {
	proposed := *t
	return func(choose Chooser) ([]Choice, error) {
		a := &adjuster{chooser: choose}
		offer := func(name string, value *int, legal domain, possible bool) {
			if !possible {
				legal.most, legal.rule = legal.least, "the updates count their edges along several axes, and would have to be stored"
			}
			a.choose(name, value, legal)
		}
		if *t = proposed; t.Loop {
			a.choose("list", &t.List, domain{most: t.Vertices + t.Edges})
		} else if offer("pull", &t.Pull, offOrOn, t.Sortable); t.Pull == 0 {
			offer("block", &t.Block, domain{most: t.Vertices}, t.Sortable)
			offer("copies", &t.Copies, upTo(MostCopies), t.Divisible)
		}
		return a.choices, a.err
	}
}
