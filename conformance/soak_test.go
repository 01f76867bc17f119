package conformance_test

import (
	"flag"
	"math"
	"regexp"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/kiln/kiln/conformance"
	"github.com/kiln/kiln/internal/microkernels/targets"
)

var (
	soakTime = flag.Duration("soak", 0, "how long TestSoak runs random graphs for")
	soakSeed = flag.Uint64("soak-seed", 1<<40, "the seed of its first graph")
	soakRun  = flag.String("soak-run", "", "a regexp that their names, such as random/layers/7/f32, must match")
	soakCost = flag.Int("soak-cost", math.MaxInt, "the most operations on elements that a graph may take")
)

// TestSoak gives each graph to one target in turn: the host's, those with other caches, and simulated ones.
func TestSoak(t *testing.T) {
	if *soakTime == 0 {
		t.Skip("it needs -soak")
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	budgets, isas := map[string]int{}, targets.NamesOf(targets.Variants())
	for _, m := range machines {
		isas, budgets[m.Description().Name] = append(isas, m.Description().Name), m.budget
	}
	for _, name := range targets.NamesOf(simulated) {
		isas, budgets[name] = append(isas, name), 500_000
	}
	filter, counts, total := regexp.MustCompile(*soakRun), map[string]int{}, 0
	seed := *soakSeed
	for start := time.Now(); time.Since(start) < *soakTime; seed++ {
		c, isa := conformance.Random(seed), isas[seed/4%uint64(len(isas))]
		if !filter.MatchString(c.Name) {
			continue
		}
		cost := c.Cost()
		if cost > *soakCost {
			continue
		}
		if budget, slow := budgets[isa]; slow && cost > budget {
			isa = isas[seed/4%uint64(len(isas)-len(budgets))]
		}
		threads := []int{1, 2, 1, 3, 1, 2, 1, 8, 2, 1, 48}[seed/128%11]
		runtime.GOMAXPROCS(threads)
		if err := c.Check(conformance.Single, isa)[0]; err != nil {
			t.Errorf("on %s with GOMAXPROCS=%d: %v", isa, threads, err)
		}
		counts[isa]++
		total++
	}
	t.Logf("%d graphs, up to seed %d: %v", total, seed, counts)
}
