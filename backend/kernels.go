package backend

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/errgroup"

	"github.com/kiln/kiln/internal/graphcompiler/lower"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/microkernels/target"
)

const cachedKernels = 1024

// A key is a whole group or its whole loop IR, so no option or shape can be missing from it.
type kernelKey struct {
	target    string
	structure [sha256.Size]byte
}

// Like groups are lowered only once, and others may still turn out to have the same
// loop IR. New fails only for a size that is not positive.
var (
	byGroup, _ = lru.New[kernelKey, *lowered](cachedKernels)
	byIR, _    = lru.New[kernelKey, target.Kernel](cachedKernels)
)

// lowered is filled by the first of the groups that want it. The others wait until it is done.
type lowered struct {
	done      chan struct{}
	kernel    target.Kernel
	arguments []int // their places among the parts of the group's likeness
	err       error
}

// kernel is a compiled group.
type kernel struct {
	target.Kernel
	arguments []plan.Part
}

// kernels compiles groups, on all threads.
func (c *compiler) kernels(groups []*plan.Group) (map[*plan.Group]*kernel, error) {
	var workers errgroup.Group
	workers.SetLimit(c.threads)
	var fresh atomic.Int64
	all, parts := make([]*lowered, len(groups)), make([][]plan.Part, len(groups))
	for i, g := range groups {
		key := kernelKey{target: c.target.Description().Name}
		key.structure, parts[i] = g.Likeness()
		var found bool
		if all[i], found = byGroup.Get(key); found {
			continue
		}
		l := &lowered{done: make(chan struct{})}
		all[i] = l
		byGroup.Add(key, l)
		workers.Go(func() error {
			defer close(l.done)
			var cached bool
			if cached, l.err = l.compile(g, parts[i], c.target); l.err != nil {
				byGroup.Remove(key)
				return nil
			}
			if l.kernel = label(l.kernel, g); !cached {
				fresh.Add(1)
			}
			return nil
		})
	}
	_ = workers.Wait() // each error is in its place
	kernels := make(map[*plan.Group]*kernel, len(groups))
	for i, l := range all {
		if <-l.done; l.err != nil {
			return nil, fmt.Errorf("%w, in\n%v", l.err, groups[i])
		}
		k := &kernel{Kernel: l.kernel}
		for _, a := range l.arguments {
			k.arguments = append(k.arguments, parts[i][a])
		}
		kernels[groups[i]] = k
	}
	c.stats.Kernels += len(groups)
	c.stats.CacheHits += len(groups) - int(fresh.Load())
	return kernels, nil
}

func (l *lowered) compile(g *plan.Group, parts []plan.Part, t target.Target) (cached bool, err error) {
	defer catch(&err) // no caller could recover on this goroutine
	fn, arguments := lower.Group(g, t.Description().Lanes(g.Widest()))
	for _, p := range arguments {
		l.arguments = append(l.arguments, slices.Index(parts, p))
	}
	key := kernelKey{t.Description().Name, fn.Fingerprint()}
	if l.kernel, cached = byIR.Get(key); cached {
		return true, nil
	}
	if err := fn.Verify(); err != nil {
		return false, err
	}
	if l.kernel, err = t.Compile(fn); err == nil {
		byIR.Add(key, l.kernel)
	}
	return false, err
}
