package memory

import (
	"runtime"
	"sync"
	"time"
)

// Forced collections come from an allowance, so that they cannot recur with a server's
// requests. It grows no faster than Go forces collections of its own.
const (
	mostTrims  = 3
	trimPeriod = 2 * time.Minute
)

var trims struct {
	sync.Mutex
	repaid time.Time // when the allowance is whole again
	due    bool      // TrimSoon has set a timer
}

// Trim returns garbage and idle blocks to the system, which Go would take minutes
// to do, unless it has been done too often.
func Trim() {
	if mayTrim(time.Now()) {
		dropIdle(true)
		runtime.GC() // pools empty over two collections
		collect()
	}
}

func mayTrim(now time.Time) bool {
	trims.Lock()
	defer trims.Unlock()
	debt := max(trims.repaid.Sub(now), 0) + trimPeriod
	if debt > mostTrims*trimPeriod {
		return false
	}
	trims.repaid = now.Add(debt)
	return true
}

// TrimSoon is for when so many bytes have been let go of. If they are many, it calls Trim a
// moment later, once for all that are let go of together.
func TrimSoon(bytes int) {
	const worthwhile = 32 << 20
	trims.Lock()
	defer trims.Unlock()
	if bytes < worthwhile || trims.due {
		return
	}
	trims.due = true
	time.AfterFunc(time.Second, func() {
		trims.Lock()
		trims.due = false
		trims.Unlock()
		Trim()
	})
}
