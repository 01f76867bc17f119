package main

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

// soak has callers make, run and drop models of ever new sizes, through every host.
// Each call must give the bits that the model's first call gave.
func soak() {
	const callers, reports = 8, 60
	var models, calls atomic.Int64
	var all sync.WaitGroup
	start := time.Now()
	for caller := range callers {
		all.Go(func() {
			random := rand.New(rand.NewPCG(uint64(caller), 0))
			for time.Since(start) < *length {
				calls.Add(serve(random))
				models.Add(1)
			}
		})
	}
	for i := range reports {
		time.Sleep(time.Until(start.Add(*length * time.Duration(i+1) / reports)))
		fmt.Printf("%8v: %d models, %d calls, %s\n", time.Since(start).Round(time.Second), models.Load(), calls.Load(), footprint())
	}
	all.Wait()
	time.Sleep(15 * time.Second)
	fmt.Println("    idle:", footprint())
}

// serve is the life of one model.
func serve(random *rand.Rand) (calls int64) {
	size := func(most int) int { return 2 + random.IntN(most) }
	specs := []string{
		fmt.Sprintf("mlp:f32:%d,%d,%d,%d", size(64), size(256), size(256), size(64)),
		fmt.Sprintf("train:f32:%d,%d,%d,%d", size(32), size(64), size(64), size(10)),
		fmt.Sprintf("attn:f32:1,%d,%d,32", size(3), size(128)), // Gorgonia has only those above
		fmt.Sprintf("gated:f32:%d,%d,%d", size(8), 32*size(6), 32*size(12)),
		fmt.Sprintf("chain:f32:%d,%d", size(256), size(512)),
		fmt.Sprintf("gnn:f32:%d,%d,%d", size(1000), size(10000), size(16)),
	}
	host := hosts[random.IntN(len(hosts))]
	if host.name == "Gorgonia" {
		specs = specs[:2]
	}
	spec, mode := specs[random.IntN(len(specs))], []string{"", "", "frozen", "weights=int8", "isa=avx2"}[random.IntN(5)]
	if spec == specs[1] {
		mode = ""
	}
	job := newJob(spec, mode+","+*options)
	session, first := must(host.engine(job)), uint32(0)
	for calls = 0; calls < 50; calls++ {
		sum := must(session.Checksum(job.Heads[0]))
		if calls == 0 {
			first = sum
		} else if sum != first && !job.Program.Trains() {
			check(fmt.Errorf("%s through %s with %q gave other bits on call %d", spec, host.name, mode, calls))
		}
		time.Sleep(*pause)
	}
	return calls
}
