package gorgonia

import (
	"fmt"
	"os"
)

// Standin has the methods that a tape machine gives up.
type Standin interface {
	VM
	Let(n *Node, value interface{}) error
	Set(to, from *Node) error
}

// NewStandin is set by package onkiln, as this one cannot import kiln.
var NewStandin func(*ExprGraph, ...VMOpt) Standin

// NewTapeMachine returns a tape machine that has no program, and passes its calls on.
func NewTapeMachine(g *ExprGraph, opts ...VMOpt) *tapeMachine {
	fmt.Fprintln(os.Stderr, "a machine on kiln")
	return &tapeMachine{Standin: NewStandin(g, opts...)}
}

// Reset would be ambiguous, as ExternMetadata has one too.
func (m *tapeMachine) Reset() { m.Standin.Reset() }
