package backend

import (
	"crypto/sha256"
	"errors"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/portable"
	"github.com/kiln/kiln/internal/microkernels/target"
)

const cachedKernels = 1024

// A kernel's key is its whole loop IR, so no option or shape can be missing from it.
type kernelKey struct {
	target    string
	structure [sha256.Size]byte
}

type kernelEntry struct {
	kernel   target.Kernel
	portable bool
}

// New fails only for a size that is not positive.
var kernels, _ = lru.New[kernelKey, kernelEntry](cachedKernels)

// cachedKernel compiles fn, for the portable executor if t lacks one of its operations.
func cachedKernel(t target.Target, fn *ir.Func, stats *Stats) (target.Kernel, error) {
	key := kernelKey{t.Description().Name, fn.Fingerprint()}
	entry, hit := kernels.Get(key)
	if hit {
		stats.CacheHits++
	} else {
		if err := fn.Verify(); err != nil {
			return nil, err
		}
		kernel, err := t.Compile(fn)
		if errors.Is(err, target.ErrUnsupported) {
			t = portable.Target{}
			kernel, err = t.Compile(fn)
		}
		if err != nil {
			return nil, err
		}
		entry = kernelEntry{kernel, t == portable.Target{}}
		kernels.Add(key, entry)
	}
	stats.Kernels++
	if entry.portable {
		stats.Portable++
	}
	return entry.kernel, nil
}
