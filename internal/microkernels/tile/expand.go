package tile

import (
	"math/bits"

	"github.com/kiln/kiln/internal/microkernels/ir"
)

// MaxTableLanes is the most lanes that a table can expand.
const MaxTableLanes = 8

// Expander spreads packed units over a vector, to the places whose bits are set in
// the low part of an index. The other places become zero.
type Expander struct {
	*ir.Builder
	Parts int // units in a lane
	// A target without ir.Expand looks whole lanes up in an ExpansionTable, which lies At in Table.
	ByTable bool
	Table   ir.Buffer
	At      int
}

// ExpansionTable holds, for each mask read as a signed number, the lane that each
// lane takes, with a sign bit if it takes one. The counts of their bits follow.
func ExpansionTable(lanes int) []int32 {
	var sources, counts []int32
	for signed := -1 << (lanes - 1); signed < 1<<(lanes-1); signed++ {
		mask := uint(signed) & (1<<lanes - 1)
		for lane := range lanes {
			sources = append(sources, int32(bits.OnesCount(mask&(1<<lane-1)))|int32(mask>>lane)<<31)
		}
		counts = append(counts, int32(bits.OnesCount(mask)))
	}
	return append(sources, counts...)
}

// Expand returns the vector, and how many of x's lanes went into it.
func (e Expander) Expand(x, mask ir.Value) (vector, used ir.Value) {
	lanes := e.Lanes()
	spare := 64 - lanes*e.Parts
	alone := e.Times(mask, 1<<spare) // without the bits above
	if !e.ByTable {
		used, _ = e.DivMod(e.Plus(e.Ones(alone), e.Parts-1), e.Parts)
		return e.Builder.Expand(x, mask, 4/e.Parts), used
	}
	row := e.Plus(e.ShiftRight(alone, e.Int(spare)), 1<<(lanes-1))
	sources := e.Load(e.Table, e.Plus(e.Times(row, lanes), e.At), lanes)
	taken := e.Bitcast(e.Type(x), e.ShiftRight(sources, e.Bits(ir.I32, 31)))
	return e.And(e.Lookup([]ir.Value{x}, sources), taken), e.LoadIndex(e.Table, e.Plus(row, e.At+lanes<<lanes))
}
