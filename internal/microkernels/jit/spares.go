//go:build (amd64 || arm64) && (unix || windows) && !ios

package jit

import (
	"os"
	"sync"

	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/memory"
)

// Neighbouring kernels count as one mapping, but a hole splits that, and Linux allows a process
// 65,530. So while many are loaded, freed pages stay mapped, with no memory, for later kernels.
const manyKernels = 4096

var stock = struct {
	sync.Mutex
	taken  int
	spares map[int][][]byte // by size
}{spares: map[int][][]byte{}}

// takePages returns writable pages for so many bytes.
func takePages(size int) (taken []byte, err error) {
	page := os.Getpagesize()
	size = ints.RoundUp(size, page)
	stock.Lock()
	defer stock.Unlock()
	if spares := stock.spares[size]; len(spares) > 0 {
		taken, stock.spares[size] = spares[len(spares)-1], spares[:len(spares)-1]
		err = makeWritable(taken)
	} else {
		taken, err = mapPages(size)
	}
	if err == nil {
		stock.taken++
	}
	return taken, err
}

func returnPages(freed []byte) {
	stock.Lock()
	defer stock.Unlock()
	stock.spares[len(freed)] = append(stock.spares[len(freed)], freed)
	if stock.taken--; stock.taken > manyKernels {
		memory.Evict(freed)
		return
	}
	for _, spares := range stock.spares {
		for _, spare := range spares {
			unmapPages(spare)
		}
	}
	clear(stock.spares)
}
