package team

import (
	"slices"
	"sync/atomic"
	"time"
)

const (
	// A trial times so many runs with the workers and then alone, each after as many to settle.
	trialRuns = 12
	// Trials lie from shortPause to longPause runs apart: the further, the longer their verdict has stood.
	shortPause, longPause = 256, 8192
)

// Trial finds out whether a short run is faster without the workers. That depends on how far apart their
// cores are, which a cloud may change at any time, on what else they have to do, and on how often it is run.
type Trial struct {
	Alone       *atomic.Bool // the verdict, which outlives a Trial
	runs, pause int          // since the last trial, and beyond shortPause until the next
	timed       int
	times       [4 * trialRuns]time.Duration
}

func (t *Trial) due() bool { return t.runs >= shortPause+t.pause }

// Begin reports whether the next run is to do without the workers. End takes the other result.
func (t *Trial) Begin() (alone bool, start time.Duration) {
	if t.due() {
		return t.timed >= 2*trialRuns, now()
	}
	return t.Alone.Load(), 0
}

// End follows the run, which was made of a job's.
func (t *Trial) End(j *Job, start time.Duration) {
	// Workers that have gone to sleep get some runs in which to turn up.
	if t.due() && (j.helped || t.timed > 0 || t.runs >= 2*shortPause+t.pause) {
		t.times[t.timed] = now() - start
		t.timed++
	}
	if t.runs, j.helped = t.runs+1, false; t.timed < len(t.times) {
		return
	}
	shared, alone := t.times[trialRuns:2*trialRuns], t.times[3*trialRuns:]
	slices.Sort(shared)
	slices.Sort(alone)
	next := Trial{Alone: t.Alone}
	if verdict := alone[trialRuns/2] < shared[trialRuns/2]; t.Alone.Swap(verdict) == verdict {
		next.pause = min(4*t.runs, longPause)
	}
	*t = next
}
