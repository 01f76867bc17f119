// Package limits measures how fast the machine can multiply and add, and how fast
// it can read main memory, with generated kernels.
package limits

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/targets"
	"github.com/kiln/kiln/layouts"
)

// Machine holds the measured rates.
type Machine struct {
	ISA        string
	Operations float64 // per second, in f32; a multiply-add is two
	Bytes      float64 // per second
}

// Seconds returns the least time that some work can take.
func (m Machine) Seconds(operations, bytes float64) float64 {
	return max(operations/m.Operations, bytes/m.Bytes)
}

const (
	streamBytes = 512 << 20 // far more than a cache holds
	taskBytes   = 1 << 20   // well under a millisecond, so that the collector never waits long
	chainSteps  = 8192
	lineFloats  = memory.Alignment / 4
)

// Measure takes each rate on all cores, as the best of several tries.
func Measure() (Machine, error) { return measure(targets.Best("avx512"), runtime.GOMAXPROCS(0), 1) }

// Glance is a rougher Measure, which takes less time and memory.
func Glance(t target.Target, threads int) (Machine, error) { return measure(t, threads, 4) }

// measure divides the memory and the number of tries by haste.
func measure(t target.Target, threads, haste int) (Machine, error) {
	m := Machine{ISA: t.Description().Name}
	data := memory.New(streamBytes / haste)
	// Pages that were never written all share one page of zeros.
	for i := 0; i < len(data); i += 4096 {
		data[i+3] = 0x3f // makes a float32 0.5
	}
	var err error
	if m.Operations, err = multiplyAdds(t.Description(), 256*threads/haste/haste).bestRate(t, data, threads, 20/haste); err != nil {
		return m, err
	}
	for _, streams := range []int{1, 2, 4, 8} {
		for _, ahead := range []int{0, 32 * lineFloats} {
			rate, err := reads(t.Description(), streams, ahead, len(data)/taskBytes).bestRate(t, data, threads, 4/haste)
			if err != nil {
				return m, err
			}
			m.Bytes = max(m.Bytes, rate)
		}
	}
	return m, nil
}

// probe is a kernel that reads one buffer, and does the same work in each task.
type probe struct {
	fn          *ir.Func
	tasks, work int
}

// multiplyAdds runs independent chains, enough of them to fill the pipes.
func multiplyAdds(d target.Description, tasks int) probe {
	lanes, chains := d.Lanes(4), d.Registers*3/4
	fn := accumulate(lanes, chains, chainSteps, func(b *ir.Builder, data ir.Buffer, _ ir.Value) step {
		x, y := b.Load(data, b.Int(0), lanes), b.Load(data, b.Int(lanes), lanes)
		return func(_ ir.Value, _ int, sum ir.Value) ir.Value { return b.MulAdd(x, y, sum) }
	})
	return probe{fn, tasks, 2 * lanes * chains * chainSteps}
}

// reads sums several streams, and prefetches some elements ahead of each, if any.
func reads(d target.Description, streams, ahead, tasks int) probe {
	// An odd number of lines keeps the streams in different sets of the cache.
	lanes, lines := d.Lanes(4), taskBytes/memory.Alignment/streams-1
	fn := accumulate(lanes, streams, lines, func(b *ir.Builder, data ir.Buffer, task ir.Value) step {
		return func(line ir.Value, stream int, sum ir.Value) ir.Value {
			at := b.Plus(b.Add(b.Times(task, taskBytes/4), b.Times(line, lineFloats)), stream*lines*lineFloats)
			if ahead > 0 {
				b.Prefetch(data, b.Plus(at, ahead))
			}
			for lane := 0; lane < lineFloats; lane += lanes {
				sum = b.Add(sum, b.Load(data, b.Plus(at, lane), min(lanes, lineFloats)))
			}
			return sum
		}
	})
	return probe{fn, tasks, streams * lines * memory.Alignment}
}

// step advances one of the sums of a loop.
type step func(i ir.Value, chain int, sum ir.Value) ir.Value

// accumulate builds a kernel whose every task carries some sums through a loop.
func accumulate(lanes, chains, steps int, begin func(b *ir.Builder, data ir.Buffer, task ir.Value) step) *ir.Func {
	b := ir.NewBuilder(lanes)
	data, results := b.Argument(layouts.Float32, streamBytes/4), b.Scratch(layouts.Float32, chains*lanes)
	first, end := b.Tasks()
	b.Loop(first, end, 1, func(task ir.Value) {
		next := begin(b, data, task)
		sums := make([]ir.Value, chains)
		for chain := range sums {
			sums[chain] = b.Load(data, b.Int(chain*lanes), lanes)
		}
		sums = b.For(b.Int(0), b.Int(steps), 1, sums, func(i ir.Value, sums []ir.Value) []ir.Value {
			for chain, sum := range sums {
				sums[chain] = next(i, chain, sum)
			}
			return sums
		})
		for chain, sum := range sums {
			b.Store(results, b.Int(chain*lanes), sum, lanes)
		}
	})
	return b.Finish()
}

// bestRate returns the most work per second that any try reached.
func (p probe) bestRate(t target.Target, data []byte, threads, tries int) (float64, error) {
	kernel, err := t.Compile(p.fn)
	if err != nil {
		return 0, err
	}
	buffers := []unsafe.Pointer{unsafe.Pointer(&data[0])}
	best := 0.0
	for range tries {
		var claimed atomic.Int64
		var workers sync.WaitGroup
		start := time.Now()
		for range threads {
			workers.Go(func() {
				scratch := unsafe.Pointer(&memory.New(kernel.Scratch())[0])
				for end := int(claimed.Add(1)); end <= p.tasks; end = int(claimed.Add(1)) {
					kernel.Run(buffers, scratch, end-1, end)
				}
			})
		}
		workers.Wait()
		best = max(best, float64(p.tasks)*float64(p.work)/time.Since(start).Seconds())
	}
	return best, nil
}
