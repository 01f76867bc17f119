// Package targets lists the targets and chooses among them.
package targets

import "github.com/kiln/kiln/internal/microkernels/target"

// Names returns what the isa option accepts.
func Names() []string { return []string{"portable", "avx2", "avx512"} }

// Available returns the targets that this machine can run.
func Available() []target.Target { return nil }

// Register adds a target that is used only when the isa option names it.
func Register(target.Target) {}

type pending struct{ target.Target }

func (pending) Description() target.Description { return target.Description{Name: "portable"} }

// Best returns the best target up to limit.
func Best(string) target.Target { return pending{} }
