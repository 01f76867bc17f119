package x86sim

import (
	"encoding/binary"
	"fmt"
	"unsafe"

	"github.com/kiln/kiln/internal/microkernels/x86/asm"
)

// addressSpace gives each region addresses that are far from all others, so that
// straying from a buffer faults even where its neighbour in real memory is valid.
type addressSpace struct {
	regions [][]byte
	table   []byte   // the buffers' addresses
	parts   [][2]int // of the scratch memory; an access lies within one
}

// The regions. Those before the scratch memory are read-only.
const (
	tableRegion = iota
	constantsRegion
	scratchRegion
	firstBufferRegion
)

const regionBits = 44

func addressOf(region int) uint64 { return uint64(region+1) << regionBits }

// mapMemory is exempt from pointer checks, as a buffer whose size is only known at run time is declared too large.
//
//go:nocheckptr
func (s *addressSpace) mapMemory(k *kernel, buffers []unsafe.Pointer, scratch unsafe.Pointer) {
	s.regions = append(s.regions[:0], nil, k.program.Constants, unsafe.Slice((*byte)(scratch), k.program.Scratch))
	s.table = s.table[:0]
	s.parts = append(s.parts[:0], [2]int{k.fn.Scratch, k.program.Scratch}) // the spill slots
	for _, b := range k.fn.Buffers {
		if size := b.Size * b.DType.Size(); b.Scratch {
			s.parts = append(s.parts, [2]int{b.At, b.At + size})
		} else {
			s.table = binary.LittleEndian.AppendUint64(s.table, addressOf(len(s.regions)))
			s.regions = append(s.regions, unsafe.Slice((*byte)(buffers[b.At]), size))
		}
	}
	s.regions[tableRegion] = s.table
}

// access returns the bytes at an address, or panics.
func (s *addressSpace) access(address uint64, size int, write bool) []byte {
	region := int((address+1<<(regionBits-1))>>regionBits) - 1 // the nearest
	if region < 0 || region >= len(s.regions) {
		panic(fmt.Sprintf("wild address %#x", address))
	}
	data, at := s.regions[region], int(address-addressOf(region))
	if at < 0 || at+size > len(data) || region == scratchRegion && !s.inOnePart(at, size) {
		panic(fmt.Sprintf("bytes %d to %d are out of bounds in %s, which has %d", at, at+size, regionName(region), len(data)))
	}
	if write && region < scratchRegion {
		panic(regionName(region) + " is read-only")
	}
	return data[at : at+size]
}

func (s *addressSpace) inOnePart(at, size int) bool {
	for _, part := range s.parts {
		if at >= part[0] && at+size <= part[1] {
			return true
		}
	}
	return false
}

func regionName(region int) string {
	if region >= firstBufferRegion {
		return fmt.Sprint("buffer ", region-firstBufferRegion)
	}
	return [...]string{"the buffer table", "the constant pool", "the scratch memory"}[region]
}

func (m *machine) address(o asm.Operand) uint64 {
	return m.general[o.Reg] + m.general[o.Index]*uint64(o.Scale) + uint64(o.Value)
}

// transfer loads or stores those of data's lanes whose bit is set. The others cannot fault.
func (m *machine) transfer(at asm.Operand, data []byte, lanes int, active uint64, store bool) {
	address := m.address(at)
	if all := firstBits(lanes); active&all == all {
		lanes, active = 1, 1
	}
	size := len(data) / lanes
	for i := range lanes {
		if active>>i&1 == 0 {
			continue
		}
		lane, place := data[i*size:][:size], m.access(address+uint64(i*size), size, store)
		if store {
			copy(place, lane)
		} else {
			copy(lane, place)
		}
	}
}

func firstBits(n int) uint64 { return 1<<n - 1 }
