// Package engines runs a workload's program on the engines that Go can call, each
// through its public API, and times it. The Python peers follow the same steps.
package engines

import (
	"fmt"
	"hash/crc32"
	"runtime"
	"slices"
	"time"

	"github.com/kiln/kiln/bench/internal/workload"
)

// Job is one measurement.
type Job struct {
	Program   *workload.Program
	Heads     [][]byte      // the program's, for the peers that cannot ask it
	Duration  time.Duration // of the timed calls
	Sample    time.Duration // the least time between two readings of the clock
	Options   string        // for kiln
	Libraries []string      // folders, for the peers that are C libraries
}

// NewJob returns a job for a program whose data has been generated.
func NewJob(p *workload.Program, duration time.Duration, options string, libraries ...string) *Job {
	return &Job{p, p.Heads(), duration, 100 * time.Microsecond, options, libraries}
}

// Result is what a job measured.
type Result struct {
	Call    time.Duration // the median of the warm calls
	First   time.Duration // from the data in memory to the first output
	Compile time.Duration // kiln's, without packing; 0 if the engine does not tell
	Output  []byte        // of the call with the last of the Heads
}

// Engine makes a job's program ready to call.
type Engine func(*Job) (*Session, error)

// Session is a program that is ready to call.
type Session struct {
	// call writes head over the start of the first input, runs the program, shows
	// the output to read, and releases it.
	call    func(head []byte, read func(output []byte)) error
	compile time.Duration
}

// Measure runs a job. timed calls the function that makes the warm calls, and so
// can profile them alone.
func Measure(engine Engine, job *Job, timed func(calls func() error) error) (result Result, err error) {
	// Both hosts report a bad graph by panicking.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	start := time.Now()
	session, err := engine(job)
	if err != nil {
		return result, err
	}
	result.Compile = session.compile
	for i, head := range job.Heads {
		err := session.call(head, func(output []byte) {
			if i == 0 {
				result.First = time.Since(start)
			}
			result.Output = append(result.Output[:0], output...)
		})
		if err != nil {
			return result, err
		}
	}
	err = timed(func() (err error) {
		result.Call, err = session.medianCall(job)
		return err
	})
	return result, err
}

const minSamples = 3

func readOutput(output []byte) { runtime.KeepAlive(output[len(output)-1]) }

// medianCall times batches of calls. It doubles the batch and starts again
// whenever one is so short that the clock's own cost would show.
func (s *Session) medianCall(job *Job) (time.Duration, error) {
	var samples []time.Duration
	var total time.Duration
	for batch, calls := 1, 0; total < job.Duration || len(samples) < minSamples; {
		start := time.Now()
		for range batch {
			calls++
			if err := s.call(job.Heads[calls%len(job.Heads)], readOutput); err != nil {
				return 0, err
			}
		}
		if elapsed := time.Since(start); elapsed < job.Sample {
			batch, samples, total = 2*batch, samples[:0], 0
		} else {
			samples, total = append(samples, elapsed/time.Duration(batch)), total+elapsed
		}
	}
	return Median(samples), nil
}

// Median returns the middle duration, or the longer of the middle two.
func Median(durations []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(durations))[len(durations)/2]
}

// Weights says how an engine holds the weights of a program that does not train them.
type Weights bool

// The ways to hold weights.
const (
	Constants  Weights = true
	Parameters Weights = false
)

// filtersFirst is the permutation from HWIO to OIHW.
var filtersFirst = []int{3, 2, 0, 1}

func unary[T any](f func(x T) T) func(*workload.Value, []T) T {
	return func(_ *workload.Value, args []T) T { return f(args[0]) }
}

func binary[T any](f func(x, y T) T) func(*workload.Value, []T) T {
	return func(_ *workload.Value, args []T) T { return f(args[0], args[1]) }
}

func lastAxis(v *workload.Value) int { return len(v.Dims) - 1 }

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

// Call makes one call with one of the job's Heads.
func (s *Session) Call(head []byte) error { return s.call(head, readOutput) }

// Checksum makes one call with one of the job's Heads, and returns a hash of the output's bits.
func (s *Session) Checksum(head []byte) (sum uint32, err error) {
	err = s.call(head, func(output []byte) { sum = crc32.ChecksumIEEE(output) })
	return sum, err
}
