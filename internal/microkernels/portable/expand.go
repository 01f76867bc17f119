package portable

import (
	"math/bits"
	"unsafe"

	"github.com/kiln/kiln/internal/microkernels/ir"
)

// expansionStep returns the code of Ones or Expand.
func expansionStep(o *operation) step {
	if o.Op == ir.Ones {
		return func(scratch unsafe.Pointer, _ []unsafe.Pointer) {
			*o.result.index(scratch) = int64(bits.OnesCount64(uint64(*o.a.index(scratch))))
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
