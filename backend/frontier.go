package backend

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/lower"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/team"
	"github.com/kiln/kiln/layouts"
)

// follower runs the iterations of a loop whose frontier is a list.
type follower struct {
	*plan.Frontier
	send, sendOwn, update, finish target.Kernel
	scratch                       int
}

// Follow returns a routine that takes a loop's state and the values that f only reads, and
// iterates until the loop ends or its frontier is too large. It returns all that f writes.
func (s *scope) Follow(f *plan.Frontier) (graph.Routine, error) {
	send, sendOwn, update, finish := lower.Frontier(f, s.target.Description().Lanes(8))
	w := &follower{Frontier: f}
	for k, fn := range map[*target.Kernel]*ir.Func{&w.send: send, &w.sendOwn: sendOwn, &w.update: update, &w.finish: finish} {
		err := fn.Verify()
		if err == nil {
			*k, err = s.target.Compile(fn)
		}
		if err != nil {
			return graph.Routine{}, err
		}
		w.scratch = max(w.scratch, memory.Align((*k).Scratch()))
	}
	s.stats.Frontiers++
	r := graph.Routine{Name: "frontier", Tasks: 1, Run: w.run}
	for _, v := range f.Values[:f.Written] {
		r.Results = append(r.Results, layouts.NewShape(v.DType, v.Size))
	}
	r.Results[f.Queue.At] = layouts.NewShape(layouts.Int32, f.Owners, f.Queue.Size)
	return r, nil
}

// sweep is one run of a follower. Each step has a unit of work for each owner.
type sweep struct {
	*follower
	data   [][]byte
	owners []owner
	step   func(s *sweep, owner int)
}

// owner holds some of the active vertices. No vertex is in two queues.
type owner struct {
	counts    [plan.Counts]int32
	active    int32 // as the iteration began
	queue     []int32
	addresses []unsafe.Pointer
	scratch   unsafe.Pointer
	_         [2 * memory.Alignment]byte
}

// Do does an owner's part of the current step.
func (s *sweep) Do(_, owner int) (cycles int) {
	s.step(s, owner)
	return 0
}

func (w *follower) run(results, args [][]byte, _ int) error {
	block, err := memory.Cap(0).Get(w.Owners*w.scratch + 1)
	if err != nil {
		return err
	}
	defer block.Put()
	s := &sweep{follower: w, data: slices.Concat(results, args[w.State:]), owners: make([]owner, w.Owners)}
	for i, state := range args[:w.State] {
		memory.Copy(results[i], state)
	}
	for i := range s.owners {
		o := &s.owners[i]
		o.queue, o.scratch = s.ints(w.Queue)[i*w.Queue.Size:][:w.Queue.Size], unsafe.Pointer(&block.Bytes[i*w.scratch])
		o.addresses = make([]unsafe.Pointer, len(s.data)+1)
		for at, bytes := range s.data {
			o.addresses[at] = unsafe.Pointer(unsafe.SliceData(bytes))
		}
		o.addresses[w.Queue.At], o.addresses[w.Counts.At] = unsafe.Pointer(&o.queue[0]), unsafe.Pointer(&o.counts)
	}
	s.iterate()
	return nil
}

func (s *sweep) ints(v *plan.Value) []int32 { return layouts.Elements[int32](s.data[v.At]) }

func (s *sweep) total(count int) (sum int) {
	for i := range s.owners {
		sum += int(s.owners[i].counts[count])
	}
	return sum
}

func (s *sweep) iterate() {
	const sharedWork, sharedVertices = 1 << 14, 1 << 16 // from which more threads pay, even if their cores share no cache
	job, vertices, first := team.NewJob(s, s.Owners), s.Mask.Size, &s.owners[0]
	each := func(step func(*sweep, int), shared bool) {
		if s.step = step; shared {
			job.Run(s.Owners, s.Owners)
		} else {
			job.Run(s.Owners, 1)
		}
	}
	if each((*sweep).list, vertices >= sharedVertices); s.total(plan.CountWork) > s.Limit {
		return
	}
	each((*sweep).emptyInboxes, vertices >= sharedVertices)
	// The loop round this routine starts it again, unless the run has been cancelled.
	for budget := 1<<22 + 32*vertices; budget > 0 && s.data[0][0] != 0 && s.total(plan.CountWork) <= s.Limit; {
		work := s.total(plan.CountWork)
		budget -= 16 + work
		for i := range s.owners {
			o := &s.owners[i]
			o.active = o.counts[plan.CountActive]
			o.counts = [plan.Counts]int32{plan.CountQueued: o.active, plan.CountOwner: int32(i)}
		}
		if work >= sharedWork {
			each((*sweep).receive, true)
		} else {
			s.walkAll(first, s.send)
		}
		each((*sweep).advance, work >= sharedWork)
		own := first.counts[plan.CountActive]
		first.counts[plan.CountActive] = int32(s.total(plan.CountActive))
		first.walk(s.finish, first.queue, 1)
		first.counts[plan.CountActive] = own
	}
}

func (o *owner) walk(k target.Kernel, queue []int32, count int32) {
	const stretch = 1 << 10 // between chances for the garbage collector
	o.addresses[len(o.addresses)-1] = unsafe.Pointer(&queue[0])
	for first := 0; first < int(count); first += stretch {
		k.Run(o.addresses, o.scratch, first, min(first+stretch, int(count)))
	}
}

// receive passes on what all active vertices send to an owner's.
func (s *sweep) receive(owner int) { s.walkAll(&s.owners[owner], s.sendOwn) }

func (s *sweep) walkAll(o *owner, k target.Kernel) {
	for i := range s.owners {
		o.walk(k, s.owners[i].queue, s.owners[i].active)
	}
}

func (s *sweep) advance(owner int) {
	o := &s.owners[owner]
	o.walk(s.update, o.queue, o.counts[plan.CountQueued])
}

// part returns an owner's equal share of a value's bytes, as the loop starts.
func (s *sweep) part(v *plan.Value, owner int) (first int, data []byte) {
	first, end := v.Size*owner/s.Owners, v.Size*(owner+1)/s.Owners
	return first, s.data[v.At][first*v.DType.Size() : end*v.DType.Size()]
}

// list queues a share of the active vertices, until there are too many.
func (s *sweep) list(owner int) {
	o, queued, offsets := &s.owners[owner], s.ints(s.Queued), s.ints(s.Offsets)
	first, flags := s.part(s.Queued, owner)
	memory.Clear(flags)
	_, mask := s.part(s.Mask, owner)
	queue, work := o.queue[:0], int32(0)
	for i := 0; i < len(mask) && int(work) <= s.Limit; i++ {
		if vertex := first + i; i+8 <= len(mask) && binary.NativeEndian.Uint64(mask[i:]) == 0 {
			i += 7
		} else if mask[i] != 0 {
			queue, queued[vertex] = append(queue, int32(vertex)), 1
			work += 1 + offsets[vertex+1] - offsets[vertex]
		}
	}
	o.counts[plan.CountActive], o.counts[plan.CountWork] = int32(len(queue)), work
}

func (s *sweep) emptyInboxes(owner int) {
	for _, m := range s.Messages {
		_, inbox := s.part(m.To.Value, owner)
		t := m.To.Value.DType
		memory.Repeat(inbox, copy(inbox, layouts.Bytes([]uint64{m.Combiner.Neutral(t)})[:t.Size()]))
	}
}
