package arm64

import (
	"math/bits"

	"github.com/kiln/kiln/internal/microkernels/arm64/asm"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/layouts"
)

// widths names the parts of a vector register by their bytes.
var widths = [...]string{1: "b", 2: "h", 4: "s", 8: "d", 16: "q"}

type address struct {
	base   reg
	offset int64
}

// address adds the index to the buffer, as no access takes both an index and an offset.
// The accesses of an unrolled step share that sum.
func (s *selector) address(in *ir.Instr) address {
	buffer := s.fn.Buffers[in.Buffer]
	size := buffer.DType.Size()
	at := address{scratchRegister, int64(buffer.At)}
	if !buffer.Scratch {
		at = address{s.Hoisted(general, asm.New("ldr/x", 0, buffersRegister, int32(8*buffer.At))), 0}
	}
	at.offset += in.Imm * int64(size)
	if in.Args[0] != 0 {
		at.base = s.shared(ir.Index, "add", at.base, s.Register(in.Args[0]), int32(bits.TrailingZeros(uint(size))))
	}
	return at
}

// reach returns the form of an access of so many bytes that gets to an address, and its operands.
func (s *selector) reach(name string, bytes int, at address) (form string, base reg, offset int32) {
	switch {
	case asm.Fits(name, at.offset):
		return name, at.base, int32(at.offset)
	case asm.Fits(asm.Unscaled(name), at.offset):
		return asm.Unscaled(name), at.base, int32(at.offset)
	}
	near := at.offset & lowBits &^ int64(bytes-1)
	return name, s.plus(at.base, at.offset-near), int32(near)
}

func (s *selector) read(to reg, name string, bytes int, at address) reg {
	form, base, offset := s.reach(name, bytes, at)
	return s.into(to, form, base, offset)
}

func (s *selector) access(v ir.Value) (loaded reg) {
	in := &s.fn.Instrs[v]
	at, t := s.address(in), s.fn.Buffers[in.Buffer].DType
	switch {
	case in.Op == ir.Prefetch:
		form, base, offset := s.reach("prfm", 8, at)
		s.emit(form, base, offset)
	case in.Op == ir.LoadIndex && t == layouts.Int32:
		return s.read(s.Fresh(ir.Index), "ldrsw", 4, at)
	case in.Op == ir.LoadIndex:
		return s.read(s.Fresh(ir.Index), "ldr/x", 8, at)
	case in.Op == ir.Store:
		s.store(at, s.pack(in.Args[1], t.Size()), int(in.Count)*t.Size())
	case in.Op == ir.LoadWords:
		return s.loadLanes(v, at, layouts.Uint32)
	case in.Op == ir.Load || in.Op == ir.LoadSplat:
		return s.loadLanes(v, at, t)
	default:
		return s.unsupported(in)
	}
	return 0
}

func (s *selector) loadLanes(v ir.Value, at address, t layouts.DType) reg {
	in, class := &s.fn.Instrs[v], vectors
	if t == layouts.Float16 && s.has(fhm) {
		class = lowVectors
	}
	packed := s.load(s.Regs.Variable(class), at, int(in.Count)*t.Size())
	x := s.extend(packed, t.Size(), max(t.Size(), 4), t.Is(layouts.Signed))
	if in.Op == ir.LoadSplat {
		s.forms[v].element = lane{x, 0}
		x = s.compute("dup/"+widths[in.Type.Size()], x, 0)
	}
	if t.Size() == 2 {
		s.forms[v].packed = packed
		if in.Op == ir.LoadSplat {
			s.forms[v].packed, s.forms[v].halves = s.compute("dup/h", packed, 0), lane{packed, 0}
		}
	}
	return x
}

// narrowHalves names half a register of elements by their bytes.
var narrowHalves = [...]string{1: "/8b", 2: "/4h", 4: "/2s"}

// extend widens the first integers of a vector from one size to another.
func (s *selector) extend(x reg, from, to int, signed bool) reg {
	name := "uxtl"
	if signed {
		name = "sxtl"
	}
	for ; from < to; from *= 2 {
		x = s.compute(name+narrowHalves[from], x)
	}
	return x
}

// pack returns the low bytes of each of v's lanes, side by side.
func (s *selector) pack(v ir.Value, size int) reg {
	x, from := s.Register(v), s.fn.Instrs[v].Type.Size()
	if packed := s.forms[v].packed; packed != 0 && size <= 2 {
		x, from = packed, 2
	}
	for ; from > size; from /= 2 {
		x = s.compute("xtn"+narrowHalves[from/2], x)
	}
	return x
}

// pieces cuts some bytes of memory into powers of two, the largest first. Each is a lane of its size.
func pieces(at address, bytes int, visit func(at address, size int, lane int32)) {
	for done, size := 0, vectorBytes; done < bytes; size /= 2 {
		if bytes&size != 0 {
			visit(address{at.base, at.offset + int64(done)}, size, int32(done/size))
			done += size
		}
	}
}

// load reads any number of bytes into x, and zeroes the rest.
func (s *selector) load(x reg, at address, bytes int) reg {
	pieces(at, bytes, func(at address, size int, lane int32) {
		if lane == 0 {
			s.read(x, "ldr/"+widths[size], size, at)
		} else {
			s.emit("ins/"+widths[size], x, lane, s.read(s.Fresh(ir.U32), "ldr/"+widths[size], size, at), 0)
		}
	})
	return x
}

func (s *selector) store(at address, x reg, bytes int) {
	pieces(at, bytes, func(at address, size int, lane int32) {
		piece := x
		if lane > 0 {
			piece = s.compute("dup/"+widths[size], x, lane)
		}
		form, base, offset := s.reach("str/"+widths[size], size, at)
		s.emit(form, piece, base, offset)
	})
}
