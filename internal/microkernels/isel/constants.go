package isel

import (
	"encoding/binary"

	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/microkernels/regalloc"
)

// constants keeps the places in the pool, and the registers that hold constants
// through the innermost open loop. Each loop loads its own, just before it
// starts, so that none takes a register from another.
type constants[I comparable] struct {
	offsets  map[string]int
	loads    []load[I] // of the open loops
	current  loop
	loops    int32
	loadedIn []int32 // by Value: the number of the loop in which a constant's register is that in Values
}

type load[I any] struct {
	inst I
	reg  regalloc.Reg
}

type loop struct {
	number int32 // from 1
	first  int   // of its loads
}

// hoisting puts the constants that body uses in front of its code.
func (s *Selector[I, R]) hoisting(body func()) {
	outer, start := s.current, len(s.Code)
	s.loops++
	s.current = loop{s.loops, len(s.loads)}
	body()
	loads, end := s.loads[s.current.first:], len(s.Code)
	s.Code = append(s.Code, make([]I, len(loads))...)
	copy(s.Code[start+len(loads):], s.Code[start:end])
	var reg regalloc.Reg
	direct := func(r *regalloc.Reg, _, writes bool) {
		if writes {
			*r = reg
		}
	}
	for i, l := range loads {
		s.Code[start+i], reg = l.inst, l.reg
		s.machine.Registers(&s.Code[start+i], direct)
	}
	s.loads, s.current = s.loads[:s.current.first], outer
}

// Hoisted returns a register that holds the result of an instruction, which reads no
// virtual register and no memory that changes. Its own destination is ignored.
func (s *Selector[I, R]) Hoisted(class *regalloc.Class, inst I) regalloc.Reg {
	for i := len(s.loads) - 1; i >= s.current.first; i-- {
		if s.loads[i].inst == inst {
			return s.loads[i].reg
		}
	}
	s.loads = append(s.loads, load[I]{inst, s.Regs.Constant(class)})
	return s.loads[len(s.loads)-1].reg
}

// Pooled returns the offset of data in the pool, which is a multiple of its length.
func (s *Selector[I, R]) Pooled(data []byte) int {
	offset, ok := s.offsets[string(data)]
	if !ok {
		offset = ints.RoundUp(len(s.Pool), len(data))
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
