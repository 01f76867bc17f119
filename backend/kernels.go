package backend

import (
	"crypto/sha256"
	"fmt"
	"runtime/debug"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/errgroup"

	"github.com/kiln/kiln/internal/graphcompiler/lower"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/microkernels/target"
)

const cachedKernels = 1024

// A kernel's key is its whole loop IR, so no option or shape can be missing from it.
type kernelKey struct {
	target    string
	structure [sha256.Size]byte
}

// New fails only for a size that is not positive.
var kernelCache, _ = lru.New[kernelKey, target.Kernel](cachedKernels)

// kernel is a compiled group.
type kernel struct {
	target.Kernel
	arguments []plan.Part
	cached    bool
}

// kernels compiles groups, on all threads.
func (c *compiler) kernels(groups []*plan.Group) (map[*plan.Group]*kernel, error) {
	kernels := make(map[*plan.Group]*kernel, len(groups))
	var workers errgroup.Group
	workers.SetLimit(c.threads)
	for _, g := range groups {
		k := &kernel{}
		kernels[g] = k
		workers.Go(func() error { return k.compile(g, c.target) })
	}
	err := workers.Wait()
	for _, k := range kernels {
		if c.stats.Kernels++; k.cached {
			c.stats.CacheHits++
		}
	}
	return kernels, err
}

func (k *kernel) compile(g *plan.Group, t target.Target) (err error) {
	defer func() { // no caller could recover on this goroutine
		if fault := recover(); fault != nil {
			err = fmt.Errorf("internal error: %v\n%s", fault, debug.Stack())
		}
		if err != nil {
			err = fmt.Errorf("%w, in\n%v", err, g)
		}
	}()
	fn, arguments := lower.Group(g, t.Description().Lanes(g.Widest()))
	key := kernelKey{t.Description().Name, fn.Fingerprint()}
	k.arguments = arguments
	if k.Kernel, k.cached = kernelCache.Get(key); k.cached {
		return nil
	}
	if err := fn.Verify(); err != nil {
		return err
	}
	if k.Kernel, err = t.Compile(fn); err == nil {
		kernelCache.Add(key, k.Kernel)
	}
	return err
}
