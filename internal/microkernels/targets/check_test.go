package targets

import (
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/microkernels/ir"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/x86sim"
	"github.com/kiln/kiln/layouts"
)

// untried is a simulated target that may get an instruction wrong.
type untried struct {
	target.Target
	spoil    func(*ir.Instr)
	compiled *int
}

func (untried) Untried() bool { return true }

func (u untried) Compile(fn *ir.Func) (target.Kernel, error) {
	*u.compiled++
	for i := range fn.Instrs {
		u.spoil(&fn.Instrs[i])
	}
	return u.Target.Compile(fn)
}

func TestAnUntriedTargetIsCheckedOnceBeforeItsFirstUse(t *testing.T) {
	defer func(entries []entry, logger *slog.Logger) { builtin = entries; slog.SetDefault(logger) }(builtin, slog.Default())
	fallback, entries := Best("").Description().Name, builtin
	for name, c := range map[string]struct {
		target.Target
		spoil func(*ir.Instr)
		blame string
	}{
		"sound tiles":   {x86sim.AMX, func(*ir.Instr) {}, ""},
		"sound vectors": {x86sim.AVX512BF16, func(*ir.Instr) {}, ""},
		"signed bytes read as unsigned": {x86sim.AMX, func(in *ir.Instr) {
			if in.Op == ir.DotTiles && in.Words() == layouts.SignedQuads {
				in.Imm += int64(layouts.Uint8 - layouts.Int8)
			}
		}, "i8×i8"},
		"a store one lane short": {x86sim.AVX2, func(in *ir.Instr) {
			if in.Op == ir.Store && in.Count == 3 {
				in.Count--
			}
		}, "f32×f32"},
	} {
		var log strings.Builder
		slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
		candidate := untried{c.Target, c.spoil, new(int)}
		builtin = append(slices.Clip(entries), newEntry(candidate, func() bool { return true }))
		if Best(fallback); *candidate.compiled > 0 {
			t.Errorf("%s: it is checked though the isa option rules it out", name)
		}
		want, lines := candidate.Description().Name, 0
		if c.blame != "" {
			want, lines = fallback, 1
		}
		got, compiled := Best("").Description().Name, *candidate.compiled
		if again := Best("").Description().Name; got != want || again != want || compiled == 0 || *candidate.compiled != compiled {
			t.Errorf("%s: chose %s and %s, want %s; compiled %d kernels and then %d", name, got, again, want, compiled, *candidate.compiled)
		}
		if text := log.String(); strings.Count(text, "\n") != lines || !strings.Contains(text, c.blame) {
			t.Errorf("%s: logged %q", name, text)
		}
	}
}
