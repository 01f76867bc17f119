package memory

import "sync/atomic"

// Pins keeps memory valid for those who use it while another goroutine closes it. Exactly
// one call of Close or Unpin reports that it is both closed and unused, and may be recycled.
type Pins struct {
	state atomic.Int32 // closed, plus onePin for each user
}

const closed, onePin = 1, 2

// Pin adds a user, unless the memory is closed.
func (p *Pins) Pin() bool {
	for {
		if state := p.state.Load(); state&closed != 0 || p.state.CompareAndSwap(state, state+onePin) {
			return state&closed == 0
		}
	}
}

// Unpin takes a user away.
func (p *Pins) Unpin() (recycle bool) { return p.state.Add(-onePin) == closed }

// Close refuses new users.
func (p *Pins) Close() (recycle bool) { return p.state.Or(closed) == 0 }

// Claim closes the memory if the caller's pin is the only one, and reports whether it
// did. Nothing else can then see the memory change.
func (p *Pins) Claim() bool { return p.state.CompareAndSwap(onePin, onePin|closed) }

// Closed reports whether Close or Claim has closed the memory.
func (p *Pins) Closed() bool { return p.state.Load()&closed != 0 }
