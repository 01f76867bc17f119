package portable

import (
	"math"
	"slices"

	"github.com/kiln/kiln/internal/microkernels/ir"
)

// A float32 function that is written as loop IR leans on exact multiply-adds, which are slow
// in Go. The commonest are computed here in float64, whose spare digits make those needless.

// call is an operation of this package's own: function Imm of a.
const call = ir.Op(math.MaxUint8)

// withCalls returns f with one instruction for each Call on float32s. Those that it replaces are then not needed.
func withCalls(f *ir.Func) *ir.Func {
	g := *f
	g.Instrs = slices.Clone(f.Instrs)
	for _, c := range f.Calls {
		if g.Instrs[c.Result].Type == ir.F32 {
			g.Instrs[c.Result] = ir.Instr{Op: call, Type: ir.F32, Args: [3]ir.Value{c.Argument}, Imm: int64(c.Function)}
		}
	}
	return &g
}

var functions = [...]func(out, a []float32){
	ir.Exp: func(out, a []float32) {
		var room [maxLanes]float64
		convert(out, exponentials(room[:], a, 1, 0))
	},
	ir.Logistic: func(out, a []float32) {
		var room [maxLanes]float64
		for i, e := range exponentials(room[:], a, -1, 1) {
			out[i] = float32(1 / e)
		}
	},
	ir.Tanh: func(out, a []float32) {
		var room [maxLanes]float64
		for i, e := range exponentials(room[:], a, 2, -1) {
			if out[i] = float32(e / (e + 2)); e == 0 {
				out[i] = a[i] // which keeps its sign
			}
		}
	},
}

const stepBits = 7

// steps holds the bits of 2^(i/len(steps)).
var steps = func() (table [1 << stepBits]uint64) {
	for i := range table {
		table[i] = math.Float64bits(math.Exp2(float64(i) / float64(len(table))))
	}
	return table
}()

// exponentials returns e^(factor·x) + offset for each x, to 29 bits even if offset is −1.
// Far beyond the range of a float32, they level off.
func exponentials(room []float64, xs []float32, factor, offset float64) []float64 {
	const step, limit, rounder = math.Ln2 / float64(len(steps)), 200, 0x1.8p52
	room = room[:len(xs)]
	for i := range room {
		x := factor * float64(xs[i])
		if x*x > limit*limit {
			x = math.Copysign(limit, x)
		}
		rounded := x*(1/step) + rounder // whose low bits count the steps
		n, r := math.Float64bits(rounded), x-(rounded-rounder)*step
		power := math.Float64frombits(steps[n%uint64(len(steps))] + n>>stepBits<<52)
		room[i] = power + offset + power*(r+r*r*(1./2+1./6*r))
	}
	return room
}
