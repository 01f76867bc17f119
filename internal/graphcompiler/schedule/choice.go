package schedule

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/microkernels/target"
)

// Choice is one number of a schedule that may be set from outside. What is legal
// for it may depend on the choices before it.
type Choice struct {
	Name  string
	Value int
	domain
}

// domain is the numbers from least to most that keep a rule, if there is one. It is never empty.
type domain struct {
	least, most int
	keeps       func(int) bool
	rule        string // or with no keeps, why there is only one number
}

var offOrOn = domain{most: 1}

func upTo(most int) domain { return domain{least: 1, most: most} }

func powersOfTwo(least, most int) domain {
	return domain{least, most, func(n int) bool { return n&(n-1) == 0 }, "a power of two"}
}

// steps returns the lengths of an axis's parts that whole steps make up.
func steps(extent, step int, name string) domain {
	if step == 1 {
		return upTo(extent)
	}
	return domain{1, extent, func(n int) bool { return n%step == 0 || n == extent }, fmt.Sprintf("all %d or a multiple of %s (%d)", extent, name, step)}
}

func (d domain) has(n int) bool { return d.least <= n && n <= d.most && (d.keeps == nil || d.keeps(n)) }

// fit rounds up to a legal number, or else down.
func (d domain) fit(n int) int {
	for n = max(n, d.least); n <= d.most; n++ {
		if d.has(n) {
			return n
		}
	}
	for n = d.most; !d.has(n); {
		n--
	}
	return n
}

// Alternatives returns a few other legal values, the likeliest first.
func (c Choice) Alternatives() []int {
	const few = 32
	parts := ints.CeilDiv(c.most, max(c.Value, 1))
	wishes := []int{c.Value / 2, c.Value * 2, c.most, c.Value / 4, c.Value * 4, c.Value * 2 / 3, ints.CeilDiv(c.most, parts+1), ints.CeilDiv(c.most, max(parts-1, 1))}
	if c.most <= few {
		wishes = append(wishes, c.Value-1, c.Value+1)
	}
	if c.least == 0 {
		wishes = append(wishes, 0, c.most/4, c.most/32)
	}
	var others []int
	for _, wish := range wishes {
		if n := c.fit(wish); n != c.Value && !slices.Contains(others, n) {
			others = append(others, n)
		}
	}
	return others
}

// A Chooser returns the value that a choice is to take in the place of the proposed one.
type Chooser func(Choice) int

// Near is the chooser that takes the legal values nearest to some wishes.
func Near(wishes map[string]int) Chooser {
	return func(c Choice) int {
		if wish, ok := wishes[c.Name]; ok && wish != c.Value {
			return c.fit(wish)
		}
		return c.Value
	}
}

// Random is a chooser that can make every legal schedule.
func Random(r *rand.Rand) Chooser {
	return func(c Choice) int {
		if r.IntN(3) == 0 {
			return c.Value
		}
		return c.fit(c.least - 1 + int(math.Pow(float64(c.most-c.least+2), math.Sqrt(r.Float64()))))
	}
}

// An Offer puts some choices to a chooser, and returns them as they were made.
type Offer func(Chooser) ([]Choice, error)

// Set is Adjust with exactly some values.
func Set(g *plan.Group, d target.Description, values map[string]int) (s plan.Schedule, choices []Choice, err error) {
	choices, err = Offer(func(choose Chooser) (choices []Choice, err error) {
		s, choices, err = Adjust(g, d, choose)
		return choices, err
	}).Set(values)
	return s, choices, err
}

// Set chooses exactly some values. The other choices follow from them.
func (offer Offer) Set(values map[string]int) ([]Choice, error) {
	choices, err := offer(func(c Choice) int {
		if value, ok := values[c.Name]; ok {
			return value
		}
		return c.Value
	})
	var names []string
	for _, c := range choices {
		names = append(names, c.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if err == nil && !slices.Contains(names, name) {
			err = fmt.Errorf("there is no choice %q; the group has %d: %s", name, len(names), strings.Join(names, ", "))
		}
	}
	return choices, err
}

// Values returns the value of each choice, by its name.
func Values(choices []Choice) map[string]int {
	values := make(map[string]int, len(choices))
	for _, c := range choices {
		values[c.Name] = c.Value
	}
	return values
}
