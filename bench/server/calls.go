package main

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kiln/kiln/bench/internal/engines"
)

const (
	tiny   = "mlp:f32:1,64,128,128,10"
	medium = "mlp:f32:32,13,512,256,128"
	long   = "mlp:f32:2048,1024,1024,1024"
)

// newCall returns a warm call of a job.
func newCall(engine engines.Engine, job *engines.Job) func() {
	session := must(engine(job))
	call := func() { check(session.Call(job.Heads[0])) }
	call()
	return call
}

// during calls each function over and over, on a goroutine of its own, while another runs once. It counts the calls.
func during(functions []func(), other func()) int64 {
	var all sync.WaitGroup
	var done atomic.Bool
	var total atomic.Int64
	for _, f := range functions {
		all.Go(func() {
			calls := int64(0)
			for ; !done.Load(); calls++ {
				f()
			}
			total.Add(calls)
		})
	}
	other()
	done.Store(true)
	all.Wait()
	return total.Load()
}

// spinners returns a function for each thread that only keeps it busy.
func spinners() []func() { return slices.Repeat([]func(){func() {}}, runtime.GOMAXPROCS(0)) }

// rate returns the calls a second that some goroutines make together.
func rate(calls ...func()) float64 {
	start := time.Now()
	return float64(during(calls, func() { time.Sleep(*length) })) / time.Since(start).Seconds()
}

// throughput compares 64 callers of one model with one, and then has one share the cores with busy goroutines.
func throughput() {
	for _, spec := range []string{tiny, medium, "mlp:f32:256,256,512,256"} {
		job := newJob(spec, *options)
		for _, host := range hosts {
			calls := make([]func(), 64)
			for i := range calls {
				calls[i] = newCall(host.engine, job)
			}
			one, many := rate(calls[0]), rate(calls...)
			var crowded float64
			during(slices.Repeat(spinners(), 2), func() { crowded = rate(calls[0]) })
			fmt.Printf("%-26s %-8s %8.0f calls/s with 1 caller; %.2f times that with 64; %.2f times beside 2 busy goroutines a core\n",
				spec, host.name, one, many/one, crowded/one)
		}
	}
}

// latency times a short call from when it falls due, while a long one has every thread.
func latency() {
	fmt.Printf("plain Go an empty call behind busy goroutines: %s\n", quantiles(delays(func() {}, spinners()...)))
	for _, host := range hosts {
		short, behind := newCall(host.engine, newJob(tiny, *options)), newCall(host.engine, newJob(long, *options))
		waits, start := delays(short, behind), time.Now()
		behind()
		fmt.Printf("%-8s a short call behind one of %v: %s\n", host.name, time.Since(start).Round(time.Millisecond), quantiles(waits))
	}
}

func delays(short func(), behind ...func()) (waits []time.Duration) {
	during(behind, func() {
		for start := time.Now(); time.Since(start) < *length; {
			due := time.Now().Add(time.Millisecond + rand.N(time.Millisecond))
			time.Sleep(time.Until(due))
			short()
			waits = append(waits, time.Since(due))
		}
	})
	return waits
}

func quantiles(times []time.Duration) string {
	slices.Sort(times)
	at := func(percent int) time.Duration { return times[(len(times)-1)*percent/100].Round(time.Microsecond) }
	return fmt.Sprintf("p50 %v, p99 %v, most %v of %d", at(50), at(99), at(100), len(times))
}
