package backend

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/layouts"
)

// rehearsal times a plan's kernels one after another, with its constants and with made-up
// inputs. It makes no call, so no Go code runs, and no While can run for ever.
type rehearsal struct {
	*compiler
	source  *plan.Plan
	block   []byte
	tensors [][]byte
	places  map[tensor]int // in tensors
	packs   map[*plan.Value]*graph.Literal
	called  map[*plan.Value]bool // the results of calls, which are made up too
}

type tensor struct {
	id, bytes int
	packed    bool
}

func (c *compiler) rehearse(p *plan.Plan) *rehearsal {
	r := &rehearsal{compiler: c, source: p, places: map[tensor]int{}, packs: map[*plan.Value]*graph.Literal{}, called: map[*plan.Value]bool{}}
	for _, g := range slices.Concat(p.Phases...) {
		for _, v := range g.Writes() {
			r.called[v] = r.called[v] || g.Call != nil
		}
	}
	return r
}

// compare is a tune.Timer.
func (r *rehearsal) compare(forms [2][]*plan.Group, patience int) ([2][]time.Duration, error) {
	times, err := r.time(patience, forms[:]...)
	if err != nil {
		return [2][]time.Duration{}, err
	}
	return [2][]time.Duration(times), nil
}

// time runs some forms of the plan's groups by turns, and returns the lower quartile of each group's times.
func (r *rehearsal) time(patience int, forms ...[]*plan.Group) ([][]time.Duration, error) {
	const turn, mostPasses, longPass = 500 * time.Microsecond, 100, 10 * time.Millisecond
	frames, samples := make([]*frame, len(forms)), make([][][]time.Duration, len(forms))
	for i, groups := range forms {
		var err error
		if frames[i], err = r.stage(groups); err != nil {
			return nil, err
		}
	}
	for turns := 2 * patience; turns > 0; turns-- {
		for i, f := range frames {
			start := time.Now()
			if first := r.pass(f); time.Since(start) > longPass { // or else it only warms the caches
				samples[i], turns = append(samples[i], first), min(turns, patience)
				continue
			}
			for passes := 0; passes == 0 || passes < mostPasses && time.Since(start) < turn; passes++ {
				samples[i] = append(samples[i], r.pass(f))
			}
		}
	}
	times := make([][]time.Duration, len(forms))
	for i, passes := range samples {
		for group := range forms[i] {
			var all []time.Duration
			for _, pass := range passes {
				all = append(all, pass[group])
			}
			slices.Sort(all)
			times[i] = append(times[i], all[len(all)/4])
		}
	}
	return times, nil
}

func (r *rehearsal) pass(f *frame) []time.Duration {
	times := make([]time.Duration, len(f.phases))
	f.locate(r.block)
	start, before := time.Now(), time.Duration(0)
	for i := range f.phases {
		f.phase = &f.phases[i]
		f.job.Run(f.phase.units, f.phase.seats)
		now := time.Since(start)
		times[i], before = now-before, now
	}
	return times
}

// stage compiles groups, and gives each a phase.
func (r *rehearsal) stage(groups []*plan.Group) (*frame, error) {
	defer func(before Stats) { r.stats = before }(r.stats)
	kernels, err := r.kernels(groups)
	if err != nil {
		return nil, err
	}
	p := &program{arena: r.source.Arena, seats: 1}
	for _, g := range groups {
		s := step{first: len(p.buffers)}
		for _, part := range kernels[g].arguments {
			b := newBinding(part)
			if err := r.supply(&b, part.Value); err != nil {
				return nil, err
			}
			p.buffers = append(p.buffers, b)
		}
		s.end = len(p.buffers)
		p.add(phase{steps: []step{p.withKernel(s, g, kernels[g])}}, r.threads)
	}
	if len(r.block) < p.memory() {
		if r.block, err = r.room.New(p.memory()); err != nil {
			return nil, err
		}
		memory.Clear(r.block) // so that no pass pays for its pages
	}
	f := newFrame(p, 0, 0, nil)
	f.inputs = r.tensors
	return f, nil
}

// supply finds the memory for a binding.
func (r *rehearsal) supply(b *binding, v *plan.Value) (err error) {
	switch whole := v.Memory(); {
	case v.Level == plan.Input || v.Level == plan.Output || r.called[whole]:
		t := tensor{whole.ID, whole.Bytes(), v.Packing != nil}
		if _, known := r.places[t]; !known {
			if err := r.room.Room(t.bytes); err != nil {
				return err
			}
			r.places[t], r.tensors = len(r.tensors), append(r.tensors, r.madeUp(whole))
		}
		b.level, b.at = plan.Input, r.places[t]
	case v.Packing != nil && v.Packing.Sparse == nil:
		if r.packs[v] == nil {
			r.packs[v], err = r.packed(v)
		}
		b.literal = r.packs[v]
	}
	return err
}

// madeUp returns small numbers, masks that hide nothing, random indices and even segments.
func (r *rehearsal) madeUp(v *plan.Value) []byte {
	const different = 4093
	size, random := v.DType.Size(), rand.New(rand.NewPCG(1, uint64(v.At)))
	data, count := memory.New(v.Size*size), min(v.Size, different)
	bits := func(int) uint64 { return 0x3c3c3c3c3c3c3c3c } // an ordinary number in any format that it may hold
	switch windows, edges := r.uses(v); {
	case v.DType == layouts.Bool:
		bits = func(int) uint64 { return 1 }
	case v.DType.Is(layouts.Float):
		bits = func(int) uint64 { return v.DType.Bits((random.Float64() - 0.5) / 8) }
	case edges > 0:
		count, bits = v.Size, func(i int) uint64 { return uint64(float64(i) / float64(max(v.Size-1, 1)) * float64(edges)) }
	case windows > 0:
		count, bits = v.Size, func(int) uint64 { return uint64(random.IntN(windows)) }
	case v.DType == layouts.Int32 || v.DType == layouts.Int64:
		count, bits = v.Size, func(i int) uint64 { return uint64(i) }
	}
	var element [8]byte
	for i := range count {
		binary.LittleEndian.PutUint64(element[:], bits(i))
		copy(data[i*size:], element[:size])
	}
	memory.Repeat(data, count*size)
	return data
}

// uses returns how many windows v's elements number, or how many edges they share out among segments.
func (r *rehearsal) uses(v *plan.Value) (windows, edges int) {
	if !v.DType.Is(layouts.Integer) {
		return 0, 0
	}
	for _, g := range r.source.Groups() {
		for _, l := range g.Loops {
			if l.Segments != nil && l.Segments.From.Value == v {
				edges = l.Space[l.Kept]
			}
			if l.Scatters() && l.Stores[0].Number.From.Value == v {
				windows = l.Stores[0].To.Windows
			}
			for _, t := range l.Reads() {
				if t.Kind == plan.Lookup && t.Args[0].From.Value == v {
					windows = t.From.Windows
				}
			}
		}
	}
	return windows, edges
}
