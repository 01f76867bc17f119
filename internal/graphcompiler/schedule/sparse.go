package schedule

import (
	"cmp"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/tile"
	"github.com/kiln/kiln/layouts"
)

// An Encoder returns packed weights in a sparse form.
type Encoder func(*plan.Value, plan.Sparse) (*graph.Literal, error)

// Sparsify leaves the zeros out of the constant weights of a scheduled plan, wherever a
// product waits for memory longer than it would take to put them back. It reports
// whether some frozen weights would gain too, if they turn out to be mostly zeros.
func Sparsify(p *plan.Plan, d target.Description, encode Encoder) (frozen bool, err error) {
	const lastLevel = 32 // times L2: a cache of about this size delivers dense weights as fast as they expand
	weights := 0
	for _, g := range p.Groups() {
		for _, t := range g.Schedule.Tiles {
			if main := t.Matmul.Main; main != nil {
				weights += main.From.Value.Bytes()
			}
		}
	}
	if weights <= lastLevel*d.L2 {
		return false, nil
	}
	for _, g := range p.Groups() {
		s := scheduler{Description: d, lanes: d.Lanes(g.Widest())}
		for i, l := range g.Loops {
			if !s.streamsOnce(l, g.Schedule.Tiles[i]) {
				continue
			}
			mm := &g.Schedule.Tiles[i].Matmul
			v := mm.Main.From.Value
			if form := s.sparseForm(v); v.Level != plan.Constant {
				frozen = frozen || paysToExpand(l, form, 0)
			} else if paysToExpand(l, form, density(v, form)) {
				encoded, err := encode(v, form)
				if err != nil {
					return false, err
				}
				l.ReadSparse(mm.Main, form, encoded)
				mm.Ahead, mm.Period, mm.Skipping = 0, 0, nil
			}
		}
	}
	return frozen, nil
}

// streamsOnce reports whether a product loads large packed weights once, straight into
// full registers that the target can expand, and at most converts and scales them.
func (s scheduler) streamsOnce(l *plan.Loop, t plan.Tiles) bool {
	mm := t.Matmul
	if mm.Main == nil || mm.Main.From.Value.Packing == nil || mm.Repack || mm.TileStep > 0 || l.Dot.Groups != nil {
		return false
	}
	m, _, _ := l.Axes()
	v, decodes := mm.Main.From.Value, func(t *plan.Term) bool {
		return t.Kind != plan.Read && t.Kind != plan.Scalar && t.Op != graph.OpConvert && t.Op != graph.OpMul
	}
	return l.Space[m] <= t.Sizes[m] && v.Bytes() > s.L1 && v.Size < math.MaxInt32/2 &&
		4*s.lanes == s.VectorBytes && (s.Expands > 0 || s.lanes <= tile.MaxTableLanes) && !slices.ContainsFunc(l.Dot.Right.All(), decodes)
}

func (s scheduler) sparseForm(v *plan.Value) plan.Sparse {
	const ahead = 1024 // bytes
	size, width, unit := v.DType.Size(), v.Packing.Panels.Width, cmp.Or(v.Packing.Parts.DType, v.DType)
	form := plan.Sparse{ByTable: s.Expands == 0, Ahead: ahead / size, Bitmask: plan.Bitmask{
		Rows: v.Size / width, Vectors: width / s.lanes, Lanes: s.lanes, Size: size, Parts: 1, Significant: math.MaxUint32}}
	if s.Expands > 0 && s.Expands <= unit.Size() {
		form.Parts = size / unit.Size()
	}
	if unit.Is(layouts.Float) { // pruning by a mask leaves −0, which adds nothing to a sum either
		for bit := 8 * unit.Size(); bit <= 8*size; bit += 8 * unit.Size() {
			form.Significant &^= 1 << (bit - 1)
		}
	}
	return form
}

// paysToExpand compares the cycles for a vector of weights in each form, given the share of units that are kept.
func paysToExpand(l *plan.Loop, form plan.Sparse, share float64) bool {
	const bytesPerCycle, leastGain = 7, 1.5
	expanding := 1.5
	if form.ByTable {
		expanding = 2
	}
	m, _, _ := l.Axes()
	computing, bytes := float64(l.Space[m]+len(l.Dot.Right.All())/2)/2, float64(form.Lanes*form.Size)
	kept := bytes*share + float64(form.UnitsAt())/float64(form.Rows*form.Vectors)
	return bytes/bytesPerCycle >= leastGain*max(kept/bytesPerCycle, computing+expanding)
}

// density estimates the share of a packed constant's units that are not zero, from a fixed sample.
func density(v *plan.Value, form plan.Sparse) float64 {
	const samples = 2048
	p, size, parts := v.Packing, form.Size, 1
	if p.Parts.DType.Valid() {
		size, parts = p.Parts.DType.Size(), form.Size/p.Parts.DType.Size()
	}
	dims, random, kept := slices.Concat(p.Batch, p.Rows, []int{p.Panels.Columns}), rand.New(rand.NewPCG(1, 1)), 0
	for range samples {
		at, bits := p.Source.Offset+random.IntN(form.Parts)*p.Parts.Apart, uint32(0)
		for a, extent := range dims {
			at += random.IntN(extent) * p.Source.Strides[a]
		}
		for part := range parts / form.Parts {
			for i, b := range memory.Borrow(v.Literal.Storage())[(at+part*p.Parts.Apart)*size:][:size] {
				bits |= uint32(b) << (8 * i)
			}
		}
		if bits&form.Significant != 0 {
			kept++
		}
	}
	runtime.KeepAlive(v.Literal)
	return float64(kept) / samples
}
