package portable

import (
	"math/bits"
	"unsafe"

	"github.com/kiln/kiln/internal/microkernels/ir"
)

var bitCounts = map[ir.Op]func(uint64) int{ir.Ones: bits.OnesCount64, ir.LowestBit: bits.TrailingZeros64}

// bitsStep returns the code of Ones, LowestBit or Expand.
func bitsStep(o *operation) step {
	if count := bitCounts[o.Op]; count != nil {
		return func(scratch unsafe.Pointer, _ []unsafe.Pointer) {
			*o.result.index(scratch) = int64(count(uint64(*o.a.index(scratch))))
		}
	}
	to, from, unit := o.result, o.a, int(o.Imm)
	to.lanes, from.lanes = 4*to.lanes, 4*from.lanes
	return func(scratch unsafe.Pointer, _ []unsafe.Pointer) {
		result, units, mask := lanes[byte](scratch, to), lanes[byte](scratch, from), uint64(*o.b.index(scratch))
		clear(result)
		for at := 0; at < len(result); at, mask = at+unit, mask>>1 {
			if mask&1 != 0 {
				units = units[copy(result[at:at+unit], units):]
			}
		}
	}
}

func laneBits(out []int64, mask []bool) {
	out[0] = 0
	for lane, holds := range mask {
		out[0] |= pick[int64](holds, 1, 0) << lane
	}
}
