package kiln_test

import (
	"errors"
	"testing"

	G "gorgonia.org/gorgonia"

	kiln "github.com/kiln/kiln/adapters/gorgonia"
	"github.com/kiln/kiln/backend"
)

func TestWhatDoesNotFitIsRefused(t *testing.T) {
	const size = 1 << 15
	b := newBuilder(G.Float32)
	must(G.Mul(b.signed(size, 2), b.signed(2, size)))
	err := kiln.NewMachine(b.g, kiln.WithOptions("memory=2GiB")).RunAll()
	if wantError(t, err, "4 GiB", "memory option"); !errors.Is(err, backend.ErrOutOfMemory) {
		t.Errorf("%v does not wrap ErrOutOfMemory", err)
	}
}

func TestTheCacheTakesItsCapacity(t *testing.T) {
	compiled := func(size int, options string) any {
		b := newBuilder(G.Float32)
		must(G.Neg(b.signed(size)))
		machine := kiln.NewMachine(b.g, kiln.WithOptions(options))
		run(t, machine)
		return machine.Executables()
	}
	defer compiled(2, "executables=64")
	first := compiled(2, "executables=2")
	if compiled(3, "executables=2"); compiled(2, "executables=2") != first {
		t.Error("two executables do not fit")
	}
	compiled(3, "executables=2")
	if compiled(4, "executables=2"); compiled(2, "executables=2") == first {
		t.Error("three executables fit")
	}
}
