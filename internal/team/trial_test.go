package team

import (
	"sync/atomic"
	"testing"
	"time"
)

func TestATrialFollowsWhatIsFaster(t *testing.T) {
	const runs = 20 * longPause
	trial := Trial{Alone: new(atomic.Bool)}
	for _, shared := range []time.Duration{3 * time.Hour, time.Hour, 3 * time.Hour} {
		runsAlone := 0
		for range runs {
			alone, start := trial.Begin()
			took := shared
			if alone {
				took, runsAlone = 2*time.Hour, runsAlone+1
			}
			trial.End(&Job{helped: !alone}, start-took)
		}
		if mostly := runsAlone > runs*9/10; mostly != (shared > 2*time.Hour) || !mostly && runsAlone > runs/10 {
			t.Errorf("%d of %d runs were alone, which takes 2h, when the workers make it %v", runsAlone, runs, shared)
		}
	}
}
