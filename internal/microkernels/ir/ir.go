// Package ir is the loop IR: one kernel in structured SSA form. A kernel runs a
// range of tasks over buffers of known sizes, with scalar indices and with
// vectors that all have the same number of lanes. A Builder makes a Func, and a
// target turns it into code.
package ir

import (
	"slices"

	"github.com/kiln/kiln/layouts"
)

// Type is the type of a value: Index, Mask, or a vector of a numeric DType.
type Type layouts.DType

// The types. Vector types convert to and from layouts.DType.
const (
	Void  Type = 0
	Mask       = Type(layouts.Bool) // one truth value per lane
	I32        = Type(layouts.Int32)
	I64        = Type(layouts.Int64)
	U32        = Type(layouts.Uint32)
	U64        = Type(layouts.Uint64)
	F32        = Type(layouts.Float32)
	F64        = Type(layouts.Float64)
	Index Type = 255 // a scalar int64
)

// TypeOf returns the type whose lanes hold a real element. A narrow integer is
// extended to 32 bits, and so is the bit pattern of a narrow float.
func TypeOf(t layouts.DType) Type {
	if t.Is(layouts.Float) && t.Wide() != t {
		return U32
	}
	return Type(t.Wide())
}

// Is reports whether t is a vector or mask whose lanes belong to the class.
func (t Type) Is(c layouts.Class) bool { return layouts.DType(t).Is(c) }

// Size returns the bytes in one lane of a numeric vector.
func (t Type) Size() int { return layouts.DType(t).Size() }

// Op is an operation. a, b and c are its operands.
type Op uint8

// The operations.
const (
	// Constants belong to no block, and are usable everywhere.

	Const    Op = iota + 1 // Imm: an index, or the bits of every lane
	Ramp                   // lane i of an integer vector holds i·Imm
	LaneMask               // lane i holds if bit i of Imm is set

	Param // defined by a block's Params or an instruction's Results

	// These also work on indices.

	Add         // integers wrap
	Sub         //
	Mul         //
	ShiftRight  // by b, read as unsigned, of any size; arithmetic for signed types and indices
	PickGreater // a > b ? a : b, and so b if either is NaN
	PickLess    // a < b ? a : b

	Div       // floats
	MulAdd    // floats: a·b + c, rounded once, or twice if the target likes and Instr.Loose allows
	DotWords  // c plus the products of the values in U32s a and b, which Instr.Words describes
	DotHalves // c, each 16-bit half of which gains the two products of a's u8s and b's i8s there; none may overflow
	Sqrt      //
	Floor     //
	Ceil      //
	Round     // ties to even
	And       // on the bits of any vector, or on masks; And also on indices, where there is LowestBit
	Or        //
	Xor       //
	ShiftLeft // by b, read as unsigned, of any size
	Equal     // false for NaN, as Less and LessEqual are
	NotEqual  // true for NaN
	Less      //
	LessEqual //
	Select    // mask a ? b : c, for numeric b and c
	Convert   // between numeric types, as in Go; a float outside an integer's range gives an arbitrary value
	Bitcast   // between numeric types of one size
	FromHalf  // the F32 that the low 16 bits of a U32 stand for, as an IEEE half
	ToHalf    // the reverse, rounding to nearest even
	Permute   // lane i takes lane Patterns[Imm][i] of a and b laid end to end
	Lookup    // lane i takes lane c[i] mod 2·Lanes of a and b laid end to end; all have 32-bit lanes
	MulPairs  // each even lane of U32s and the next take the low and the high half of a·b in the even one
	ZipLow    // in each 16 bytes of U32s, a's and b's units of Imm bytes in turn, from the first 8
	ZipHigh   // the same from the last 8
	Splat     // every lane of an integer vector takes index a
	Any       // an index that is positive if any lane of mask a holds, and otherwise 0
	LaneBits  // the index whose bit i is lane i of mask a
	Ones      // the number of bits that are set in index a
	LowestBit // the place of the lowest of those; a is not zero
	Expand    // a's units of Imm bytes, in order, go where index b has bits, and zeros elsewhere; lanes have 32 bits

	// Memory operations address element a+Imm of Buffer, where a may be absent.
	// Narrow elements are extended to the buffer's LaneType, and a Store truncates.

	Load      // Count consecutive elements; the other lanes are zero
	LoadWords // the same of U32s, which start at any element of any buffer
	LoadSplat // one element, in every lane
	LoadIndex // one I32 or I64 element, as an index
	Store     // the first Count lanes of b
	Prefetch  // a hint to fetch into L2, with a Count of 1 to own for writing, or of 2 into L1; the address may lie outside the buffer

	// Count names the tile of these. One that moves a tile addresses its first row
	// as a memory operation does, and the other rows lie index b apart.

	ShapeTiles // gives the tiles the shapes in Instr.Shapes, and loses their contents
	ZeroTile   //
	LoadTile   //
	StreamTile // LoadTile of memory that should not stay in L1
	StoreTile  //
	DotTiles   // adds the matrix product of Instr.Factors, which hold Instr.Words

	For // runs Blocks[0] for i = a, a+Imm, … while i < b
	If  // runs Blocks[0] if a < b, and otherwise Blocks[1]
)

// Value names the result of an instruction. The zero Value stands for none.
type Value int32

// Instr is one instruction.
type Instr struct {
	Op     Op
	Type   Type
	Count  uint8
	Buffer Buffer
	Args   [3]Value
	Imm    int64
	*Control
}

// Words returns what the operands of a DotWords or a DotTiles hold.
func (in *Instr) Words() layouts.Words {
	return layouts.Words{Left: layouts.DType(in.Imm), Right: layouts.DType(in.Imm >> 8)}
}

func immediateOf(w layouts.Words) int64 { return int64(w.Left) | int64(w.Right)<<8 }

// Loose reports whether the instruction is a MulAdd whose product may be rounded.
func (in *Instr) Loose() bool { return in.Op == MulAdd && in.Imm != 0 }

// Control is the part of an instruction that only For and If have. A For's block
// takes the counter and then the carried values, which start as Inits, and yields
// their next values. Results are the last of those, or what an If's block yields.
type Control struct {
	Inits   []Value
	Blocks  []*Block
	Results []Value
}

// Block is a sequence of instructions.
type Block struct {
	Params []Value
	Code   []Value
	Yield  []Value
}

// Buffer is an index into a Func's Buffers.
type Buffer int32

// Memory describes a buffer. It is either the caller's, or a part of the
// scratch memory, which is private to one call and starts with arbitrary contents.
type Memory struct {
	DType   layouts.DType
	Size    int // in elements
	Scratch bool
	At      int // the position among the call's buffers, or the byte offset in the scratch memory
}

// Func is a kernel. Body's two Params are the first task and the end of the range.
type Func struct {
	Lanes    int // a power of two, at most 64
	Buffers  []Memory
	Scratch  int       // in bytes
	Instrs   []Instr   // indexed by Value; those that no block reaches are dead
	Uses     []int     // by Value: how many operands and yields it is
	Patterns [][]uint8 // of the Permutes
	Calls    []Call
	Body     *Block
}

// IsConstant reports whether op makes a constant.
func (op Op) IsConstant() bool { return op == Const || op == Ramp || op == LaneMask }

// IsMemory reports whether op addresses a buffer.
func (op Op) IsMemory() bool { return op >= Load && op <= Prefetch }

// Defined returns the values that instruction v defines for the code after it.
func (f *Func) Defined(v Value) []Value {
	switch in := &f.Instrs[v]; {
	case in.Control != nil:
		return in.Results
	case in.Type == Void:
		return nil
	}
	return []Value{v}
}

// Reads visits the operands of instruction v, and of all those inside it.
func (f *Func) Reads(v Value, visit func(Value)) {
	in := &f.Instrs[v]
	operands := in.Args[:]
	if in.Control != nil {
		operands = slices.Concat(operands, in.Inits)
		for _, block := range in.Blocks {
			operands = append(operands, block.Yield...)
			for _, inner := range block.Code {
				f.Reads(inner, visit)
			}
		}
	}
	for _, operand := range operands {
		visit(operand)
	}
}
