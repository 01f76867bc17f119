package isel

import (
	"encoding/binary"
	"slices"

	"github.com/kiln/kiln/internal/microkernels/regalloc"
)

// constants keeps the places in the pool, and the registers that hold constants
// through the innermost open loop. Each loop loads its own, just before it
// starts, so that none takes a register from another.
type constants[I comparable] struct {
	offsets map[string]int
	loaded  map[I]regalloc.Reg
	loads   []I
}

// hoisting puts the constants that body uses in front of its code.
func (s *Selector[I, R]) hoisting(body func()) {
	outerLoaded, outerLoads, start := s.loaded, s.loads, len(s.Code)
	s.loaded, s.loads = map[I]regalloc.Reg{}, nil
	body()
	s.Code = slices.Insert(s.Code, start, s.loads...)
	s.loaded, s.loads = outerLoaded, outerLoads
}

// Hoisted returns a register that holds the result of an instruction, which reads no
// virtual register and no memory that changes. Its own destination is ignored.
func (s *Selector[I, R]) Hoisted(class *regalloc.Class, load I) regalloc.Reg {
	if reg, ok := s.loaded[load]; ok {
		return reg
	}
	reg := s.Regs.Constant(class)
	s.loaded[load], s.loads = reg, append(s.loads, load)
	s.machine.Registers(&s.loads[len(s.loads)-1], func(r *regalloc.Reg, _, writes bool) {
		if writes {
			*r = reg
		}
	})
	return reg
}

// Pooled returns the offset of data in the pool, which is a multiple of its length.
func (s *Selector[I, R]) Pooled(data []byte) int {
	offset, ok := s.offsets[string(data)]
	if !ok {
		offset = (len(s.Pool) + len(data) - 1) / len(data) * len(data)
		s.Pool = append(append(s.Pool, make([]byte, offset-len(s.Pool))...), data...)
		s.offsets[string(data)] = offset
	}
	return offset
}

// Table returns the bytes of a vector whose lanes, of the given size, hold what lane returns.
func Table(bytes, size int, lane func(i int) int64) []byte {
	data := make([]byte, 0, bytes+8)
	for i := range bytes / size {
		data = binary.LittleEndian.AppendUint64(data, uint64(lane(i)))[:(i+1)*size]
	}
	return data
}
