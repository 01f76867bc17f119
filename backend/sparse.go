package backend

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/graphcompiler/schedule"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/tile"
	"github.com/kiln/kiln/layouts"
)

// sparsify leaves the zeros out of a plan's weights, where that pays.
func (c *compiler) sparsify(p *plan.Plan) error {
	frozen, err := schedule.Sparsify(p, c.target.Description(), c.sparse)
	c.mayBeSparse = c.mayBeSparse || frozen
	return err
}

// sparse returns a packed constant in a sparse form. Executables share it, as they do the dense one.
func (c *compiler) sparse(v *plan.Value, form plan.Sparse) (*graph.Literal, error) {
	c.stats.Sparse++
	r := recipe(sha256.Sum256(fmt.Append(nil, recipeOf(v.Literal), v.Literal.Shape(), *v.Packing, form.Bitmask, form.ByTable)))
	if known := resultOf(r); known != nil {
		return known, nil
	}
	dense, err := c.packed(v)
	if err != nil {
		return nil, err
	}
	defer func(start time.Time) { c.stats.ConstantTime += time.Since(start) }(time.Now())
	var table []byte
	if form.ByTable {
		table = layouts.Bytes(tile.ExpansionTable(form.Lanes))
	}
	// Sizes are rounded up, so that layers with about as many zeros share a kernel.
	step := memory.Align(dense.Shape().Bytes() / 64)
	if err := c.room.Room(dense.Shape().Bytes()); err != nil { // the sparse form is smaller
		return nil, err
	}
	data := memory.Read(dense.Storage(), func(dense []byte) []byte {
		return form.Encode(dense, func(size int) []byte { return memory.New(ints.RoundUp(size+len(table), step)) })
	})
	memory.Track(&data[0], memory.Weights, len(data))
	copy(data[len(data)-len(table):], table)
	encoded, err := graph.NewLiteral(layouts.NewShape(layouts.Uint8, len(data)), data)
	if err != nil {
		return nil, err
	}
	return share(encoded, r), nil
}
