package x86sim

import (
	"cmp"
	"unsafe"

	"github.com/kiln/kiln/internal/microkernels/x86/asm"
)

// vector is a ZMM register. Its views assume a little-endian host.
type vector [8]uint64

func (v *vector) bytes() *[64]byte { return (*[64]byte)(unsafe.Pointer(v)) }

func lanes[T any](v *vector) []T { return unsafe.Slice((*T)(unsafe.Pointer(v)), 64/sizeOf[T]()) }

func sizeOf[T any]() int {
	var zero T
	return int(unsafe.Sizeof(zero))
}

// signs returns the top bits of the first lanes.
func (v *vector) signs(count, size int) (bits uint64) {
	for i := range count {
		bits |= uint64(v.bytes()[(i+1)*size-1]>>7) << i
	}
	return bits
}

// operands are what a vector instruction computes from.
type operands struct {
	old     *vector    // the destination
	sources [3]*vector // the operands after it
	count   int        // of lanes
	imm     int
	active  uint64 // the lanes that the mask lets through
}

// vectorOp defines an instruction apart from its masking and where its operands lie.
type vectorOp struct {
	in, out int // the bytes in a lane of a source and of the result
	compute func(result *vector, o *operands)

	single     bool // there is one lane, however wide the registers
	element    bool // a source in memory is one lane
	shuffles   bool // a source in memory is read whole, whatever the mask
	blends     bool // masked lanes come from the first source, not the destination
	signMasked bool // the signs of the first source are a zeroing mask
}

func (op vectorOp) decode(in asm.Inst) step {
	to, sources, count, imm := in.Args[0], in.Operands()[1:], 1, 0
	for _, arg := range in.Operands() {
		if arg.Kind.IsVector() && !op.single {
			count = max(count, arg.Kind.Bytes()/max(op.in, op.out))
		}
	}
	if last := sources[len(sources)-1]; last.Kind == asm.Imm {
		sources, imm = sources[:len(sources)-1], int(last.Value)
	}
	zeroing := in.Zero || op.signMasked
	return func(m *machine) {
		active := firstBits(count)
		if in.Mask != 0 {
			active &= m.masks[in.Mask]
		} else if op.signMasked {
			active = m.vectors[sources[0].Reg].signs(count, op.out)
		}
		m.old, m.count, m.imm, m.active = &m.vectors[to.Reg], count, imm, active
		for i, source := range sources {
			m.sources[i] = m.fetch(&op, source, active)
		}
		m.computed = vector{} // VEX and EVEX both clear the rest of the destination
		op.compute(&m.computed, &m.operands)
		switch to.Kind {
		case asm.Mem:
			m.transfer(to, m.computed.bytes()[:count*op.out], count, active, true)
		case asm.K:
			m.masks[to.Reg] = m.computed.signs(count, op.out) & active
		default:
			if active != firstBits(count) {
				m.merge(&op, active, zeroing)
			}
			*m.old = m.computed
		}
	}
}

func (m *machine) fetch(op *vectorOp, source asm.Operand, active uint64) *vector {
	switch {
	case source.Kind.IsVector():
		return &m.vectors[source.Reg]
	case source.Kind == asm.GPR:
		m.loaded[0] = m.general[source.Reg]
	case op.element:
		m.transfer(source, m.loaded.bytes()[:op.in], 1, min(active, 1), false)
	case op.shuffles:
		m.transfer(source, m.loaded.bytes()[:m.count*op.in], 1, 1, false)
	default:
		m.transfer(source, m.loaded.bytes()[:m.count*op.in], m.count, active, false)
	}
	return &m.loaded
}

// merge replaces the result's masked lanes.
func (m *machine) merge(op *vectorOp, active uint64, zeroing bool) {
	var kept vector
	switch {
	case zeroing:
	case op.blends:
		kept = *m.sources[0]
	default:
		kept = *m.old
	}
	for i := range m.count {
		if active>>i&1 == 0 {
			copy(m.computed.bytes()[i*op.out:][:op.out], kept.bytes()[i*op.out:])
		}
	}
}

// byLane defines an instruction by each lane of its result.
func byLane[T any](lane func(o *operands, i int) T) vectorOp {
	return vectorOp{in: sizeOf[T](), out: sizeOf[T](), compute: func(result *vector, o *operands) {
		r := lanes[T](result)
		for i := range o.count {
			r[i] = lane(o, i)
		}
	}}
}

// at returns a lane of a source.
func at[T any](o *operands, source, i int) T { return lanes[T](o.sources[source])[i] }

func unary[From, To any](f func(From) To) vectorOp {
	op := byLane(func(o *operands, i int) To { return f(at[From](o, 0, i)) })
	op.in = sizeOf[From]()
	return op
}

func binaryOp[T any](f func(x, y T) T) vectorOp {
	return byLane(func(o *operands, i int) T { return f(at[T](o, 0, i), at[T](o, 1, i)) })
}

func byImmediate[T integer](f func(x, y T) T) vectorOp {
	return byLane(func(o *operands, i int) T { return f(at[T](o, 0, i), T(o.imm)) })
}

func saturatedProducts(o *operands, i int) int16 {
	product := func(j int) int { return int(at[uint8](o, 0, j)) * int(at[int8](o, 1, j)) }
	return int16(min(max(product(2*i)+product(2*i+1), -1<<15), 1<<15-1))
}

// move copies a source. how gives the rest of the definition.
func move(size, source int, how vectorOp) vectorOp {
	how.in, how.out = size, size
	how.compute = func(result *vector, o *operands) { copy(result.bytes()[:o.count*size], o.sources[source].bytes()[:]) }
	return how
}

// The relations of two numbers.
const (
	less = 1 << iota
	equal
	greater
	unordered
)

// comparison sets all bits of the lanes whose relation is among those that the
// immediate chooses from predicates.
func comparison[T cmp.Ordered](predicates ...int) vectorOp {
	size := sizeOf[T]()
	return vectorOp{in: size, out: size, compute: func(result *vector, o *operands) {
		for i := range o.count {
			x, y, relation := at[T](o, 0, i), at[T](o, 1, i), unordered
			switch {
			case x < y:
				relation = less
			case x == y:
				relation = equal
			case x > y:
				relation = greater
			}
			if predicates[o.imm%len(predicates)]&relation != 0 {
				copy(result.bytes()[i*size:][:size], "\xff\xff\xff\xff\xff\xff\xff\xff")
			}
		}
	}}
}
