package schedule

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/layouts"
)

// linesInFlight is how many cache lines of random accesses are asked for ahead of their use.
const linesInFlight = 256

// scatter schedules a scatter of several windows. Threads take long runs of each window,
// and if there are too few of those, each also owns some of the windows.
func (s scheduler) scatter(g *plan.Group, scattered int) plan.Schedule {
	const leastLead = 8
	const leastShared, edgesInTask, missCycles, longRun = 1 << 15, 1 << 12, 3, 16 // cache lines
	result, l := s.band(g), g.Loops[0]
	t, edges, to := &result.Tiles[0], l.EdgeAxis(), l.Stores[0].To
	if !l.WindowsApart() || t.Across >= 0 || t.Lane < edges && !l.EdgeByEdge(t.Sizes) || t.Lane == edges && !l.Light() {
		return result
	}
	line, lines := memory.Alignment/to.Value.DType.Size(), 1
	points := layouts.Product(l.Space)
	threads := max(min((s.threads*points+scattered/2)/scattered, points/leastShared), 1)
	if t.Sizes[edges] = 1; t.Lane > edges {
		parts := max(min(threads, l.Space[t.Lane]/(longRun*line)), 1)
		width := min(ints.RoundUp(ints.CeilDiv(l.Space[t.Lane], parts), max(line, s.lanes)), bandPoints)
		result.Chunks[t.Lane] = min(width, l.Space[t.Lane])
		if vectors := width / s.lanes; vectors <= 8 && l.Light() {
			t.Sizes[t.Lane] = width
		} else {
			t.Sizes[t.Lane] = min(t.Sizes[t.Lane], s.lanes*(vectors&-vectors))
		}
		lines = ints.CeilDiv(min(result.Chunks[t.Lane], plan.MostPrefetched), line)
	}
	across := layouts.Product(result.Chunks) / result.Chunks[edges]
	result.Chunks[edges] = min(floorPow2(min(edgesInTask, 64*bandPoints/across)), l.Space[edges])
	result.Cycles = result.Chunks[edges] * ints.CeilDiv(across, s.lanes) * (l.Cost()/2 + missCycles)

	g.Schedule = result
	result.Owners = max(min(threads/(g.Tasks()/g.Chain()), to.Windows), 1)
	random := 0 // streams of accesses that leave L2
	for _, a := range l.Accesses() {
		if a.Windows > 0 && a.Value.Bytes() > s.L2/2 {
			random++
		}
	}
	if random > 0 && t.Lane >= edges {
		if t.Lead = max(linesInFlight/(random*lines), leastLead); t.Lane == edges { // single elements go by fastest
			t.Lead *= 2
		}
	}
	return result
}

// scatteredBeside returns, for each group, the points of all scatters in its phase, which share the threads.
func scatteredBeside(p *plan.Plan) map[*plan.Group]int {
	beside := map[*plan.Group]int{}
	for _, phase := range p.Phases {
		scatters, points := slices.DeleteFunc(slices.Clone(phase), func(g *plan.Group) bool { return !g.Serial() }), 0
		for _, g := range scatters {
			points += layouts.Product(g.Loops[0].Space)
		}
		for _, g := range scatters {
			beside[g] = points
		}
	}
	return beside
}
