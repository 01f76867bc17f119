package lower

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/tile"
	"github.com/kiln/kiln/internal/microkernels/vmath"
	"github.com/kiln/kiln/layouts"
)

// step is one straight run of code over a tile. Its points share their loads.
type step struct {
	*kernel
	uses   map[*plan.Term]int
	origin []ir.Value
	sizes  []int
	lane   int // the axis that vectors lie along
	across int // the axis along which strided operands are loaded and then transposed, or -1
	loads  map[load][]ir.Value
	draws  map[draw][philoxBlock]ir.Value
	lists  map[*plan.Term]ir.Buffer // that Entries name
	places map[*plan.Term]int       // in its points' values
}

type load struct {
	buffer        ir.Buffer
	index         ir.Value
	stride, count int
	width         int // of a transposed tile
}

// countUses returns how many operands and stores each of a loop's terms is.
func countUses(l *plan.Loop) map[*plan.Term]int {
	uses := map[*plan.Term]int{}
	for _, t := range l.Terms() {
		for _, arg := range t.Args {
			uses[arg]++
		}
	}
	for _, s := range l.Stores {
		uses[s.Term]++
	}
	return uses
}

// point is one vector of a step.
type point struct {
	*step
	offsets []int // from the step's origin
	at      []ir.Value
	count   int // of the lanes that lie inside the space
	values  []ir.Value
	product ir.Value
}

// points returns the step's vectors, with the last axis varying fastest.
func (s *step) points() []*point {
	s.loads, s.draws, s.places = map[load][]ir.Value{}, map[draw][philoxBlock]ir.Value{}, map[*plan.Term]int{}
	axes, counts := len(s.sizes), slices.Clone(s.sizes)
	counts[s.lane] = s.vectors(counts[s.lane])
	all := make([]point, layouts.Product(counts))
	points, offsets, at := make([]*point, len(all)), make([]int, len(all)*axes), make([]ir.Value, len(all)*axes)
	for i := range all {
		p := &all[i]
		points[i], p.step, p.offsets, p.at, offsets, at = p, s, offsets[:axes:axes], at[:axes:axes], offsets[axes:], at[axes:]
		for a, rest := axes-1, i; a >= 0; a, rest = a-1, rest/counts[a] {
			p.offsets[a] = rest % counts[a]
		}
		p.offsets[s.lane] *= s.Lanes()
		p.count = min(s.Lanes(), s.sizes[s.lane]-p.offsets[s.lane])
		for a, offset := range p.offsets {
			p.at[a] = s.Plus(s.origin[a], offset)
		}
	}
	return points
}

// each emits body for the step's points, interleaving so many at a time.
func (s *step) each(strands int, body func(i int, p *point)) { s.eachOf(s.points(), strands, body) }

// eachOf is each for points in any order.
func (s *step) eachOf(points []*point, strands int, body func(i int, p *point)) {
	for first := 0; first < len(points); first += strands {
		s.Interleave(min(strands, len(points)-first), func(i int) { body(first+i, points[first+i]) })
	}
}

// value returns a term at the point. Lanes outside the space hold anything.
func (p *point) value(t *plan.Term) ir.Value {
	if place, known := p.places[t]; known && place < len(p.values) && p.values[place] != 0 {
		return p.values[place]
	}
	return p.set(t, p.compute(t))
}

func (p *point) set(t *plan.Term, v ir.Value) ir.Value {
	place, known := p.places[t]
	if !known {
		place = len(p.places)
		p.places[t] = place
	}
	p.values = append(p.values, make([]ir.Value, len(p.places)-len(p.values))...)
	p.values[place] = v
	return v
}

func (p *point) compute(t *plan.Term) ir.Value {
	result := ir.TypeOf(t.DType)
	switch t.Kind {
	case plan.Scalar:
		return p.Element(t.DType, t.Bits)
	case plan.Product:
		return p.product
	case plan.Philox:
		return p.philox(t)
	case plan.Index:
		return p.Add(p.Splat(result, p.index(p.place(t.From), p.at)), p.Ramp(result, t.From.Strides[p.lane]))
	case plan.Read:
		return p.loaded(t, p.read(t))
	case plan.Table:
		return p.table(t)
	case plan.Retyped:
		return p.Bitcast(result, p.value(t.Args[0]))
	case plan.LaneNumber:
		return p.Ramp(result, 1)
	case plan.Shuffled:
		return p.Lookup([]ir.Value{p.value(t.Args[1])}, p.value(t.Args[0]))
	case plan.Choice:
		return p.choice(t)
	case plan.Entry:
		return p.entry(t)
	case plan.Word:
		return p.word(t.Args)
	case plan.Lookup:
		return p.loaded(t, p.lookup(t))
	}
	if narrows(t) && fits(t.Args[0], t.DType) {
		return p.value(t.Args[0])
	}
	if t.Op == graph.OpAdd {
		for i, arg := range t.Args {
			if p.contracts(arg) {
				return p.addTo(p.value(t.Args[1-i]), arg)
			}
		}
	}
	args := make([]ir.Value, len(t.Args))
	for i, arg := range t.Args {
		args[i] = p.value(arg)
	}
	return apply(p.Builder, t, args)
}

func (p *point) word(parts []*plan.Term) ir.Value {
	values := make([]ir.Value, len(parts))
	for i, part := range parts {
		values[i] = p.value(part)
	}
	return tile.Word(p.Builder, parts[0].DType, values)
}

// loaded returns a term from the lanes that its memory gave.
func (k *kernel) loaded(t *plan.Term, x ir.Value) ir.Value {
	if t.DType == layouts.Bool {
		return vmath.Convert(k.Builder, ir.Mask, x)
	}
	return vmath.Cast(k.Builder, t.DType, t.From.Value.DType, x)
}

// narrows reports whether t only drops an integer's upper bits.
func narrows(t *plan.Term) bool {
	return t.Op == graph.OpConvert && t.DType.Is(layouts.Integer) && t.Args[0].DType == t.DType.Wide()
}

// fits reports whether a wide integer is known to be in a narrow type's range.
func fits(t *plan.Term, narrow layouts.DType) bool {
	return t.Op == graph.OpShiftRight && t.Args[1].Kind == plan.Scalar && t.Args[1].Bits >= uint64(32-8*narrow.Size())
}

// stored returns a term as a store takes it. That drops an integer's upper bits
// itself, so they need not wrap first.
func (p *point) stored(t *plan.Term) ir.Value {
	if narrows(t) {
		t = t.Args[0]
	}
	return toLanes(p.Builder, p.value(t))
}

// contracts reports whether t is a product that only one sum reads. No one can
// then tell that it was never rounded.
func (p *point) contracts(t *plan.Term) bool { return t.Op == graph.OpMul && p.uses[t] == 1 }

func (p *point) addTo(sum ir.Value, product *plan.Term) ir.Value {
	return p.AddProduct(p.value(product.Args[0]), p.value(product.Args[1]), sum)
}

// element returns the index of the point's first lane. In a packed value, the
// step must start where a panel does.
func (p *point) element(a plan.Access) (place, ir.Value) {
	from := p.place(a)
	index := p.index(from, p.at)
	if packing := a.Value.Packing; packing != nil {
		index = p.Affine(p.Plus(index, packing.Panels.At(0, p.offsets[p.lane])), p.origin[p.lane:], []int{packing.Panels.Rows})
	}
	return from, index
}

func (p *point) read(t *plan.Term) ir.Value {
	if packing := t.From.Value.Packing; packing != nil && packing.Sparse != nil {
		return p.expand(t)
	}
	from, index := p.element(t.From)
	if t.From.Value.Packing != nil {
		return p.strided(from.buffer, index, 1, p.Lanes())
	}
	stride := from.strides[p.lane]
	if stride == 0 || stride == 1 || p.across < 0 || from.strides[p.across] != 1 {
		return p.strided(from.buffer, index, stride, p.count)
	}
	column := p.offsets[p.across]
	key := load{from.buffer, p.Plus(index, -column), stride, p.count, p.sizes[p.across]}
	if p.loads[key] == nil {
		rows := make([]ir.Value, p.Lanes())
		for r := range rows {
			rows[r] = rows[0]
			if r < p.count {
				rows[r] = p.Load(from.buffer, p.Plus(key.index, r*stride), key.width)
			}
		}
		tile.Transpose(p.Builder, rows)
		p.loads[key] = rows
	}
	return p.loads[key][column]
}

// strided loads a vector whose lanes lie stride elements apart.
func (p *point) strided(buffer ir.Buffer, index ir.Value, stride, count int) ir.Value {
	key := load{buffer: buffer, index: index, stride: stride, count: count}
	if stride == 0 {
		key.count = 0
	}
	if p.loads[key] == nil {
		p.loads[key] = []ir.Value{tile.Load(p.Builder, buffer, index, stride, count)}
	}
	return p.loads[key][0]
}

// store writes the first count lanes of x.
func (p *point) store(a plan.Access, x ir.Value, count int) {
	to := p.place(a)
	tile.Store(p.Builder, to.buffer, p.index(to, p.at), x, to.strides[p.lane], count)
}

// weave makes stores that take turns in memory.
func (p *point) weave(stores []plan.Store) {
	to, vectors := p.place(stores[0].To), make([]ir.Value, len(stores))
	for i, s := range stores {
		vectors[i] = p.stored(s.Term)
	}
	tile.Weave(p.Builder, to.buffer, p.index(to, p.at), vectors, p.count)
}
