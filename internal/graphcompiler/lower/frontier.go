package lower

import (
	"math/bits"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/microkernels/ir"
)

// Frontier returns the kernels of an iteration, which all take f's values and then a queue
// to walk. The tasks of all but the last are places in that, and must run in order.
func Frontier(f *plan.Frontier, lanes int) (send, sendOwn, update, finish *ir.Func) {
	build := func(emit func(visitor)) *ir.Func {
		k := &kernel{Builder: ir.NewBuilder(lanes), buffers: map[*plan.Value]ir.Buffer{}}
		for _, v := range f.Values {
			k.buffers[v] = k.Argument(v.DType, v.Size)
		}
		emit(visitor{k, f, k.Argument(f.Queue.DType, f.Queue.Size)})
		return k.Finish()
	}
	return build(func(v visitor) { v.send(1) }), build(func(v visitor) { v.send(f.Owners) }), build(visitor.update),
		build(func(v visitor) { v.assign(f.Scalars, v.Int(0), v.Int(0), v.Int(0)) })
}

// visitor lowers a Frontier. Its lists grow without branches: an item is always
// written, and only the count depends on whether it belongs.
type visitor struct {
	*kernel
	*plan.Frontier
	walked ir.Buffer
}

func (v visitor) get(from *plan.Value, at ir.Value) ir.Value { return v.LoadIndex(v.buffer(from), at) }

func (v visitor) set(to *plan.Value, at, x ir.Value) {
	v.Store(v.buffer(to), at, v.Splat(ir.I32, x), 1)
}

// assign computes the terms of some stores at one place, and then writes them.
func (v visitor) assign(stores []plan.Store, vertex, end, edge ir.Value) {
	s := step{kernel: v.kernel, origin: []ir.Value{vertex, end, edge, v.Int(0)}, sizes: []int{1, 1, 1, 1}, lane: plan.NoAxis, across: -1}
	p, values := s.points()[0], make([]ir.Value, len(stores))
	for i, store := range stores {
		values[i] = p.stored(store.Term)
	}
	for i, store := range stores {
		to := v.place(store.To)
		v.Store(to.buffer, v.index(to, p.at), values[i], 1)
	}
}

// walk carries some of the counts through the queue's vertices.
func (v visitor) walk(counts []int, visit func(vertex ir.Value, counts []ir.Value) []ir.Value) {
	var carried []ir.Value
	for _, c := range counts {
		carried = append(carried, v.get(v.Counts, v.Int(c)))
	}
	first, end := v.Tasks()
	carried = v.For(first, end, 1, carried, func(i ir.Value, carried []ir.Value) []ir.Value { return visit(v.LoadIndex(v.walked, i), carried) })
	for i, c := range counts {
		v.set(v.Counts, v.Int(c), carried[i])
	}
}

// send passes messages along the active vertices' edges to the vertices of one of so many owners, and queues
// those. They are dealt out in long runs, so that neighbours in a mesh seldom share cache lines across cores.
func (v visitor) send(owners int) {
	const runsForOwner = 32
	run, own := 1<<bits.Len(uint(v.Mask.Size/(runsForOwner*owners))), v.get(v.Counts, v.Int(plan.CountOwner))
	v.walk([]int{plan.CountQueued}, func(vertex ir.Value, queued []ir.Value) []ir.Value {
		return v.For(v.get(v.Offsets, vertex), v.get(v.Offsets, v.Plus(vertex, 1)), 1, queued, func(edge ir.Value, queued []ir.Value) []ir.Value {
			end := v.get(v.Ends, edge)
			pass := func() []ir.Value {
				next := v.Sub(v.Plus(queued[0], 1), v.get(v.Queued, end))
				v.assign(v.Messages, vertex, end, edge)
				v.set(v.Queue, queued[0], end)
				v.set(v.Queued, end, v.Int(1))
				return []ir.Value{next}
			}
			if owners == 1 {
				return pass()
			}
			runs, _ := v.DivMod(end, run)
			_, owner := v.DivMod(runs, owners)
			skip := func() []ir.Value { return queued }
			return v.If(owner, own, skip, func() []ir.Value { return v.If(own, owner, skip, pass) })
		})
	})
}

// update gives the queue's vertices their next state, and keeps the active ones, whose edges it prefetches.
func (v visitor) update() {
	v.walk([]int{plan.CountActive, plan.CountWork}, func(vertex ir.Value, counts []ir.Value) []ir.Value {
		v.assign(v.Updates, vertex, vertex, vertex)
		active := v.get(v.Queued, vertex)
		v.set(v.Queue, counts[0], vertex)
		first := v.get(v.Offsets, vertex)
		for _, edges := range v.OnEdges {
			v.Prefetch(v.buffer(edges), v.Mul(active, first))
		}
		work := v.Sub(v.Plus(v.get(v.Offsets, v.Plus(vertex, 1)), 1), first)
		return []ir.Value{v.Add(counts[0], active), v.Add(counts[1], v.Mul(active, work))}
	})
}
