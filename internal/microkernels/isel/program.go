package isel

import (
	"slices"
	"sync"

	"github.com/kiln/kiln/internal/microkernels/jit"
	"github.com/kiln/kiln/internal/microkernels/target"
)

// Program is a finished kernel, with instructions of type I.
type Program[I any] struct {
	Insts     []I
	Code      []byte
	Constants []byte
	Scratch   int // in bytes, spill slots included
}

// spareCode holds the memory of loaded programs' instructions, which would be most of a compilation's garbage.
var spareCode sync.Pool

// roomFor returns no instructions, with room for so many.
func roomFor[I any](count int) []I {
	spare, _ := spareCode.Get().([]I)
	return slices.Grow(spare[:0], count)
}

// Load makes a program executable, unless generating it gave an error. It uses up the program.
func Load[I any](p *Program[I], err error) (target.Kernel, error) {
	if err != nil {
		return nil, err
	}
	spareCode.Put(p.Insts) //nolint:staticcheck // one small allocation for a kernel
	return jit.Load(p.Code, p.Constants, p.Scratch)
}
