package isel

import (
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

// Load makes a program executable, unless generating it gave an error.
func Load[I any](p *Program[I], err error) (target.Kernel, error) {
	if err != nil {
		return nil, err
	}
	return jit.Load(p.Code, p.Constants, p.Scratch)
}
