package backend

import (
	"sync"

	"github.com/kiln/kiln/graphcompiler/graph"
)

// Defer returns a routine that compiles f the first time that it runs. With no scope,
// that compilation derives nothing and rewrites nothing for finite values only.
func (s *scope) Defer(f graph.Function) graph.Routine {
	c := &compiler{target: s.target, threads: s.threads, fusion: s.fusion, room: s.room, derived: newDerivations(nil)}
	compiled := sync.OnceValues(func() (*program, error) { return c.compile(f, nil) })
	return graph.Routine{Name: "direct convolution", Results: graph.Shapes(f.Outputs), Tasks: 1, Run: func(results, args [][]byte, _ int) error {
		p, err := compiled()
		if err != nil {
			return err
		}
		return p.runOnce(results, args)
	}}
}
