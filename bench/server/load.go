package main

import (
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/bench/internal/engines"
	"github.com/kiln/kiln/bench/internal/process"
	"github.com/kiln/kiln/bench/internal/workload"
)

var hosts = []struct {
	name   string
	engine engines.Engine
}{
	{"backend", engines.Backend(engines.Constants)},
	{"GoMLX", engines.KilnGoMLX(engines.Parameters)},
	{"Gorgonia", engines.KilnGorgonia},
}

// newJob returns a workload with its data.
func newJob(spec, options string) *engines.Job {
	p := must(workload.Parse(spec))
	p.Generate()
	return engines.NewJob(p, 0, options)
}

// footprint describes the process. Only Linux tells its resident memory and its mappings.
func footprint() string {

	mappings, _ := os.ReadFile("/proc/self/maps")
	return fmt.Sprintf("resident %.1f MB, %d mappings, %d goroutines; %v",
		float64(process.ResidentMemory())/1e6, strings.Count(string(mappings), "\n"), runtime.NumGoroutine(), backend.ReadUsage())
}
