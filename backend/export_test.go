package backend

import (
	"sync"

	"github.com/kiln/kiln/graphcompiler/graph"
)

// WarnAgain forgets that a warning has been logged.
func WarnAgain() { warning = sync.Once{} }

// ConstantBytes returns the memory of the constants that some executables hold.
func ConstantBytes(executables ...*Executable) (bytes int) {
	seen := map[*graph.Literal]bool{nil: true}
	count := func(l *graph.Literal) {
		if !seen[l] {
			seen[l], bytes = true, bytes+len(l.Bytes())
		}
	}
	var visit func(*program)
	visit = func(p *program) {
		for _, b := range p.buffers {
			count(b.literal)
		}
		for _, ph := range p.phases {
			if ph.call != nil {
				for _, b := range ph.call.bodies {
					visit(b.program)
				}
			}
		}
	}
	for _, e := range executables {
		visit(e.program)
		for _, l := range e.derived {
			count(l)
		}
	}
	return bytes
}
