package targets

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"unsafe"

	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/gemm"
	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/isel"
	"github.com/kiln/kiln/internal/microkernels/portable"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/tile"
	"github.com/kiln/kiln/internal/microkernels/vmath"
	"github.com/kiln/kiln/layouts"
)

// trusted reports whether a target that this machine can run may be used. One
// that has only been simulated or emulated must first agree with the portable executor.
func trusted(t target.Target) bool {
	if u, ok := t.(interface{ Untried() bool }); !ok || !u.Untried() {
		return true
	}
	for _, spec := range probes(t.Description()) {
		if err := compare(t, spec); err != nil {
			slog.Warn("kiln: an instruction set fails its self-check, so a slower one is used",
				"isa", t.Description().Name, "product", fmt.Sprintf("%v×%v", spec.A, spec.B), "cause", err)
			return false
		}
	}
	return true
}

// probes returns a product for each of a target's atoms, and one with vector maths.
// They have whole tiles, and a rest along every axis.
func probes(d target.Description) []gemm.Spec {
	const m, n = tile.UnitRows + 3, 19
	spec := func(a, b, c layouts.DType) gemm.Spec {
		k := (ir.TileSide + 1) * 4 / a.Size()
		return gemm.Spec{A: a, B: b, C: c, M: m, N: n, K: k, Batch: 1, LDA: k, LDB: n, LDC: n}
	}
	maths := spec(layouts.Float32, layouts.Float32, layouts.Float16)
	maths.TransposedB, maths.LDB = true, maths.K
	maths.Epilogue = []gemm.Step{{Heavy: true, Apply: func(b *ir.Builder, x, _ ir.Value) ir.Value {
		return vmath.Tanh(b, b.Div(x, b.Number(ir.F32, 64)))
	}}}
	specs := []gemm.Spec{maths}
	if d.Halves {
		specs = append(specs, spec(layouts.Float16, layouts.Float16, layouts.Float32))
	}
	atoms := d.TileAtoms[:]
	if !atoms[0].Valid() {
		atoms = d.Atoms[:]
	}
	for _, words := range atoms {
		if words.Valid() {
			specs = append(specs, spec(words.Left, words.Right, words.Sum()))
		}
	}
	return specs
}

// compare runs the same loop IR on a target and on the portable executor.
func compare(t target.Target, spec gemm.Spec) error {
	r := rand.New(rand.NewPCG(1, 2))
	a, b := numbers(r, spec.A, spec.M*spec.K), numbers(r, spec.B, spec.K*spec.N)
	var results [2][]byte
	for i, executor := range []target.Target{t, portable.Target{}} {
		k, err := gemm.Compile(spec, t.Description(), executor)
		if err != nil {
			return err
		}
		packed := unsafe.Pointer(&memory.New(k.Packing.Bytes())[0])
		results[i] = memory.New(spec.M * spec.N * spec.C.Size())
		k.Pack(packed, b)
		if err := k.Run(unsafe.Pointer(&results[i][0]), a, packed, []gemm.Pair{{}}, nil); err != nil {
			return err
		}
	}
	if !bytes.Equal(results[0], results[1]) {
		return errors.New("its results are not the portable executor's")
	}
	return nil
}

// numbers returns random elements whose products add up exactly in any order.
func numbers(r *rand.Rand, t layouts.DType, count int) unsafe.Pointer {
	data := isel.Table(count*t.Size(), t.Size(), func(int) int64 {
		if t.Is(layouts.Float) {
			return int64(t.Bits(float64(r.IntN(15) - 7)))
		}
		return int64(r.Uint64())
	})
	return unsafe.Pointer(&data[0])
}
