// Package autoinstall stands in for the one that registers XLA in GoMLX's tests.
// It registers kiln, under its own name and under XLA's.
package autoinstall

import (
	"github.com/gomlx/compute"

	kiln "github.com/kiln/kiln/adapters/gomlx"
)

func init() {
	compute.Register("xla", func(string) (compute.Backend, error) { return kiln.New("") })
}
