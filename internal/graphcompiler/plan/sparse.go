package plan

import (
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// Sparse says that a packed constant's literal is already its panels, without their zeros.
type Sparse struct {
	Bitmask
	ByTable bool // the literal ends in a tile.ExpansionTable
	Ahead   int  // how many elements further on each load prefetches
}

// ReadSparse has a product's read of packed weights take them from a sparse form.
// Its operands then stand for the same memory as the starts and the masks.
func (l *Loop) ReadSparse(t *Term, form Sparse, encoded *graph.Literal) {
	packing := *t.From.Value.Packing
	packing.Sparse = &form
	as := func(dtype layouts.DType) Access {
		v := &Value{ID: t.From.Value.ID, DType: dtype, Size: len(encoded.Bytes()) / dtype.Size(), Level: Constant, Literal: encoded, Packing: &packing}
		return Access{Value: v, Strided: t.From.Strided}
	}
	masks, _ := form.MaskType()
	t.Args = []*Term{{Kind: Read, DType: layouts.Int32, From: as(layouts.Int32)}, {Kind: Read, DType: layouts.Int32, From: as(masks)}}
	t.From, l.terms = as(t.From.Value.DType), nil
}
