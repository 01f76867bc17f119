// Command server measures what matters to a process that runs kiln for long:
//
//	go run ./bench/server [flags] measurement...
package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"
)

var (
	length  = flag.Duration("time", 300*time.Millisecond, "how long each timing or the soak takes")
	pause   = flag.Duration("pause", 0, "how long the soak's callers rest after a call")
	count   = flag.Int("count", 0, "how many shapes or live executables, if not 100,000 or 5,000")
	options = flag.String("options", "", "kiln's options")
)

var measurements = map[string]func(){
	"throughput": throughput, "latency": latency, "collector": collector, "shapes": shapes, "live": live, "soak": soak,
}

func main() {
	flag.Parse()
	if flag.NArg() == 0 || slices.ContainsFunc(flag.Args(), func(name string) bool { return measurements[name] == nil }) {
		fmt.Fprintln(os.Stderr, "server: the measurements are", slices.Sorted(maps.Keys(measurements)))
		os.Exit(2)
	}
	for _, name := range flag.Args() {
		measurements[name]()
	}
}

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "server:", err)
		os.Exit(1)
	}
}

func must[T any](x T, err error) T {
	check(err)
	return x
}
