// Package onkiln makes every tape machine one of kiln's.
package onkiln

import (
	"gorgonia.org/gorgonia"

	kiln "github.com/kiln/kiln/adapters/gorgonia"
)

func init() {
	gorgonia.NewStandin = func(g *gorgonia.ExprGraph, opts ...gorgonia.VMOpt) gorgonia.Standin {
		return kiln.NewMachine(g, opts...)
	}
}
