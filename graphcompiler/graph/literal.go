package graph

import (
	"encoding/binary"
	"fmt"

	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/layouts"
)

// Literal is a tensor that never changes. Graphs may share one, and their
// executables then share what is derived from it, such as packed weights.
type Literal struct {
	shape layouts.Shape
	data  *memory.Constant
}

// NewLiteral returns a literal that owns data: nothing may write to it again.
func NewLiteral(shape layouts.Shape, data []byte) (*Literal, error) {
	return LiteralIn(shape, memory.InHeap(data))
}

// LiteralIn is NewLiteral for kiln's own packages, whose memory may lie outside Go's heap.
func LiteralIn(shape layouts.Shape, data *memory.Constant) (*Literal, error) {
	if err := shape.Check(); err != nil {
		return nil, err
	}
	if data.Len() != shape.Bytes() {
		return nil, fmt.Errorf("%v takes %d elements, and the data has %d", shape, shape.Size(), data.Len()/shape.DType.Size())
	}
	return &Literal{layouts.NewShape(shape.DType, shape.Dims...), data}, nil
}

// Shape returns the literal's shape.
func (l *Literal) Shape() layouts.Shape { return l.shape }

// Bytes returns the literal's memory, for reading only. It stays valid for as long as it is
// referenced, so for a literal that lies in a file it is a copy.
func (l *Literal) Bytes() []byte { return l.data.Bytes() }

// Storage is for kiln's own packages.
func (l *Literal) Storage() *memory.Constant { return l.data }

// Bits returns the bit pattern of the first element, or of its real part.
func (l *Literal) Bits() uint64 {
	return memory.Read(l.data, func(data []byte) uint64 {
		switch l.shape.DType.Real().Size() {
		case 1:
			return uint64(data[0])
		case 2:
			return uint64(binary.NativeEndian.Uint16(data))
		case 4:
			return uint64(binary.NativeEndian.Uint32(data))
		}
		return binary.NativeEndian.Uint64(data)
	})
}

// Constant adds a node for a literal.
func (g *Graph) Constant(l *Literal) *Node {
	if l == nil {
		return Errorf("constant", nil, "the literal is nil")
	}
	return g.add("constant", Node{Kind: KindConstant, Shape: l.shape, Literal: l})
}

// Const adds a constant that holds a copy of flat.
func Const[T layouts.Element](g *Graph, flat []T, dims ...int) *Node {
	data, err := memory.Cap(0).New(len(layouts.Bytes(flat)))
	if err != nil {
		return Errorf("constant", nil, "%d elements of %v: %w", len(flat), layouts.DTypeOf[T](), err)
	}
	memory.Copy(data, layouts.Bytes(flat))
	return g.constant(layouts.Shape{DType: layouts.DTypeOf[T](), Dims: dims}, data)
}

// Scalar adds a constant of rank 0: the element of type t that is nearest to x.
func (g *Graph) Scalar(t layouts.DType, x float64) *Node {
	if !t.Valid() {
		return g.constant(layouts.Shape{DType: t}, nil)
	}
	return g.ScalarBits(t, t.Bits(x))
}

// ScalarBits adds a constant of rank 0, given the bit pattern of it or of its real part.
func (g *Graph) ScalarBits(t layouts.DType, bits uint64) *Node {
	data := layouts.Bytes(make([]uint64, 2))
	if t.Valid() {
		data = data[:t.Size()]
		switch t.Real().Size() {
		case 1:
			data[0] = byte(bits)
		case 2:
			binary.NativeEndian.PutUint16(data, uint16(bits))
		case 4:
			binary.NativeEndian.PutUint32(data, uint32(bits))
		default:
			binary.NativeEndian.PutUint64(data, bits)
		}
	}
	return g.constant(layouts.Shape{DType: t}, data)
}

// ScalarLike returns a scalar constant of like's graph and element type.
func ScalarLike(like *Node, x float64) *Node {
	if bad := Failed(like); bad != nil {
		return bad
	}
	return like.graph.Scalar(like.Shape.DType, x)
}

func (g *Graph) constant(shape layouts.Shape, data []byte) *Node {
	l, err := NewLiteral(shape, data)
	if err != nil {
		return Errorf("constant", nil, "%w", err)
	}
	return g.Constant(l)
}
