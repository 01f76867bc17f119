package backend

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/lower"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/graphcompiler/rewrite"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/layouts"
)

func (s *scope) Traversal() rewrite.Traversal { return s.traversal }

// follower runs the iterations of a loop whose frontier is a list.
type follower struct {
	*plan.Frontier
	send, update, finish target.Kernel
	scratch              int
}

// Follow returns a routine that takes a loop's state and the values that f only reads, and
// iterates until the loop ends or its frontier is too large. It returns all that f writes.
func (s *scope) Follow(f *plan.Frontier) (graph.Routine, error) {
	send, update, finish := lower.Frontier(f, s.target.Description().Lanes(8))
	w := &follower{Frontier: f}
	for k, fn := range map[*target.Kernel]*ir.Func{&w.send: send, &w.update: update, &w.finish: finish} {
		err := fn.Verify()
		if err == nil {
			*k, err = s.target.Compile(fn)
		}
		if err != nil {
			return graph.Routine{}, err
		}
		w.scratch = max(w.scratch, (*k).Scratch())
	}
	s.stats.Frontiers++
	r := graph.Routine{Name: "frontier", Tasks: 1, Run: w.run}
	for _, v := range f.Values[:f.Written] {
		r.Results = append(r.Results, layouts.NewShape(v.DType, v.Size))
	}
	return r, nil
}

func (w *follower) run(results, args [][]byte, _ int) error {
	for i, state := range args[:w.State] {
		memory.Copy(results[i], state)
	}
	data := slices.Concat(results, args[w.State:])
	counts := layouts.Elements[int32](data[w.Counts.At])
	if !w.start(data, counts) {
		return nil
	}
	block, err := memory.Cap(0).Get(w.scratch + 1)
	if err != nil {
		return err
	}
	defer block.Put()
	addresses := make([]unsafe.Pointer, len(data))
	for i, bytes := range data {
		addresses[i] = unsafe.Pointer(unsafe.SliceData(bytes))
	}
	walk := func(k target.Kernel, count int32) {
		const stretch = 1 << 10 // between chances for the garbage collector
		for first := 0; first < int(count); first += stretch {
			k.Run(addresses, unsafe.Pointer(&block.Bytes[0]), first, min(first+stretch, int(count)))
		}
	}
	// The loop round this routine starts it again, unless the run has been cancelled.
	for budget := 1<<22 + 32*len(data[w.Mask.At]); budget > 0 && results[0][0] != 0 && int(counts[plan.CountWork]) <= w.Limit; {
		budget -= 16 + int(counts[plan.CountWork])
		counts[plan.CountQueued] = counts[plan.CountActive]
		walk(w.send, counts[plan.CountActive])
		counts[plan.CountActive], counts[plan.CountWork] = 0, 0
		walk(w.update, counts[plan.CountQueued])
		walk(w.finish, 1)
	}
	return nil
}

// start lists the active vertices and empties the inboxes, unless there are too many.
func (w *follower) start(data [][]byte, counts []int32) bool {
	ints := func(v *plan.Value) []int32 { return layouts.Elements[int32](data[v.At]) }
	queue, queued, offsets := ints(w.Queue)[:0], ints(w.Queued), ints(w.Offsets)
	memory.Clear(data[w.Queued.At])
	work := int32(0)
	for vertex, mask := 0, data[w.Mask.At]; vertex < len(mask); vertex++ {
		if vertex+8 <= len(mask) && binary.NativeEndian.Uint64(mask[vertex:]) == 0 {
			vertex += 7
		} else if mask[vertex] != 0 {
			queue, queued[vertex] = append(queue, int32(vertex)), 1
			if work += 1 + offsets[vertex+1] - offsets[vertex]; int(work) > w.Limit {
				return false
			}
		}
	}
	counts[plan.CountActive], counts[plan.CountWork] = int32(len(queue)), work
	for _, s := range w.Messages {
		inbox, t := data[s.To.Value.At], s.To.Value.DType
		memory.Repeat(inbox, copy(inbox, layouts.Bytes([]uint64{s.Combiner.Neutral(t)})[:t.Size()]))
	}
	return true
}
