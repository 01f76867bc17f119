// Package targets lists the targets and chooses among them.
package targets

import (
	"cmp"
	"errors"
	"log/slog"
	"runtime"
	"slices"
	"sync"

	"github.com/kiln/kiln/internal/microkernels/arm64"
	"github.com/kiln/kiln/internal/microkernels/jit"
	"github.com/kiln/kiln/internal/microkernels/portable"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/internal/microkernels/x86"
)

type entry struct {
	target.Target
	runs func() bool
}

func always() bool { return true }

// newEntry puts off asking whether a target runs until it is wanted, as that may take a permission and a check.
func newEntry(t target.Target, runs func() bool) entry {
	return entry{t, sync.OnceValue(func() bool { return runs() && trusted(t) })}
}

// builtin is in order from the slowest to the fastest.
var builtin = func() []entry {
	entries := []entry{{portable.Target{OwnFunctions: true}, always}}
	for _, t := range x86.Targets {
		entries = append(entries, newEntry(t, t.Runs))
	}
	for _, t := range arm64.Targets {
		entries = append(entries, newEntry(t, t.Runs))
	}
	return entries
}()

var registered []entry

// Register adds a target, such as a simulated one, that is used only when the
// isa option names it. Call it during initialisation.
func Register(t target.Target) { registered = append(registered, entry{t, always}) }

// Names returns what the isa option accepts.
func Names() []string {
	var names []string
	for _, e := range slices.Concat(builtin, registered) {
		names = append(names, e.Description().Name)
	}
	return names
}

// Available returns the fastest of the Variants for each width of vector. The
// others differ from those only in dots of narrow types.
func Available() []target.Target {
	all := Variants()
	slices.Reverse(all)
	all = slices.CompactFunc(all, func(x, y target.Target) bool { return x.Description().VectorBytes == y.Description().VectorBytes })
	slices.Reverse(all)
	return all
}

// Variants returns the built-in targets that this machine can run.
func Variants() []target.Target {
	var available []target.Target
	for _, e := range builtin {
		if e.runs() {
			available = append(available, e.Target)
		}
	}
	return available
}

// Best returns the fastest target that this machine can run, up to the one
// named limit. An empty name sets no limit, and nor does another architecture's.
func Best(limit string) target.Target {
	named := func(e entry) bool { return e.Description().Name == limit }
	if i := slices.IndexFunc(registered, named); i >= 0 {
		return registered[i].Target
	}
	i := slices.IndexFunc(builtin, named)
	if i < 0 || foreign(builtin[i].Target) {
		i = len(builtin) - 1
	}
	for !builtin[i].runs() {
		i--
	}
	if i == 0 && !named(builtin[0]) {
		warnOfFallback()
	}
	return builtin[i].Target
}

func foreign(t target.Target) bool {
	switch t.(type) {
	case x86.Target:
		return runtime.GOARCH != "amd64"
	case arm64.Target:
		return runtime.GOARCH != "arm64"
	}
	return false
}

var warnOfFallback = sync.OnceFunc(func() {
	cause := cmp.Or(jit.Check(), errors.New("the CPU runs none of the instruction sets; on x86 they need AVX2, FMA and F16C"))
	slog.Warn("kiln: generated code cannot run here, so the slower portable executor is used; isa=portable silences this", "cause", cause)
})

// NamesOf returns the names of some targets.
func NamesOf(targets []target.Target) []string {
	names := make([]string, len(targets))
	for i, t := range targets {
		names[i] = t.Description().Name
	}
	return names
}
