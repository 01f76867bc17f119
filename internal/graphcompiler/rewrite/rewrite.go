// Package rewrite turns a graph into a simpler one with the same results, in the
// forms that fusion expects. Each pass that changes anything builds a new graph, and the caller's is left alone.
package rewrite

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/layouts"
)

// Folder computes, once, what does not change from run to run.
type Folder interface {
	// Evaluate computes the outputs of a program that reads no parameter.
	Evaluate(graph.Function) ([]*graph.Literal, error)
	// Derive adds to a graph the frozen parameters that stand for some nodes, which
	// depend only on constants and frozen parameters.
	Derive(into *graph.Graph, nodes ...*graph.Node) []*graph.Node
	IsDerived(parameter int) bool

	Precision() Precision
	// Compressed is Derive for the parts of some weights' compressed form.
	Compressed(weights *graph.Node, parts ...*graph.Node) []*graph.Node
	// PassOver notes a parameter that would have been compressed, had it been frozen.
	PassOver(parameter *graph.Node)
	// Defer returns a routine that computes a function as it stands, and compiles it only if it is ever run.
	Defer(graph.Function) graph.Routine

	Traversal() Traversal
	// Choose returns a traversal with the choices that are given for it in the place of those proposed.
	Choose(plan.Traversal) (plan.Traversal, error)
	// Follow returns a routine that runs a loop for as long as its frontier is small.
	Follow(*plan.Frontier) (graph.Routine, error)
}

// Run applies every pass. Each node is checked as it is made, and again at the end. Constants are
// folded, and weights compressed, if there is a folder.
func Run(p graph.Function, d target.Description, folder Folder) (graph.Function, error) {
	passes := []struct {
		name     string
		concerns func(*graph.Node) bool // it is skipped if no node is of its concern
		run      func(graph.Function) (graph.Function, error)
	}{
		{"invariants", isWhile, hoistInvariants},
		{"channels", putsChannelsFirst, keepChannelsLast},
		{"planes", gathersPlanes, func(p graph.Function) (graph.Function, error) { return rebuild(p, planesLast) }},
		{"simplify", every, simplify},
		{"swap", isDot, swapOperands},
		{"sums", isAdd, joinSums},
		{"scores", isScores, keepScoresInOrder},
		{"recompute", isScores, func(p graph.Function) (graph.Function, error) { return recomputeScores(p, d.L2/2) }},
		{"queries", isScores, func(p graph.Function) (graph.Function, error) { return sumQueries(p, d.L2, folder) }},
		{"slivers", isSliver, addSlivers},
		{"complex", hasComplex, splitComplex},
		{"traverse", traverses, func(p graph.Function) (graph.Function, error) { return traverse(p, d, folder) }},
		{"winograd", Overlaps, func(p graph.Function) (graph.Function, error) { return winograd(p, d, folder) }},
		{"softmax", isExp, divideLast},
		{"masks", isExp, boundMasked},
		{"compress", isDot, func(p graph.Function) (graph.Function, error) { return compress(p, folder) }},
		{"margins", Overlaps, rule(padCodes).pass},
		{"scales", isSmallNumber, rule(scaleAfterwards).pass},
		{"words", isSmallNumber, rule(words{d}.rule).pass},
		{"requantise", isSmallNumber, rule(requantise).pass},
		{"widen", isNarrow, widen},
		{"groups", isSmallNumber, rule(groups{d}.rule).pass},
		{"kernels", hasTurnedKernel, orderKernels},
		{"thin", readsThin, compactThin},
		{"pairs", isOverShortRows, rule(turnPairs).pass},
		{"fold", every, func(p graph.Function) (graph.Function, error) { return fold(p, folder) }},
		{"turn", isDot, turnOnce},
		{"dots", isDot, rule(dots{Description: d}.rule).pass},
		{"reductions", isLong, rule(splitLong).pass},
		{"simplify", every, simplify},
		{"outputs", every, ownOutputs},
	}
	for _, pass := range passes {
		if !slices.ContainsFunc(p.Graph.Nodes(), pass.concerns) {
			continue
		}
		var err error
		if p, err = pass.run(p); err != nil {
			return graph.Function{}, fmt.Errorf("%s: %w", pass.name, err)
		}
	}
	return p, p.Graph.Verify()
}

func every(*graph.Node) bool { return true }

func isDot(n *graph.Node) bool { return n.Kind == graph.KindDot }

// isPlainDot reports whether n is a dot that no pass has yet put in words or in groups.
func isPlainDot(n *graph.Node) bool { return isDot(n) && !n.Words.Valid() && n.Group() == 0 }

func isSmallNumber(n *graph.Node) bool {
	return n.Shape.DType.Is(layouts.Number) && n.Shape.DType.Size() < 4
}

// A rule returns what replaces n, given its operands in the new graph g, or nil to keep it. It may overwrite args, but not keep them.
type rule func(g *graph.Graph, n *graph.Node, args []*graph.Node) *graph.Node

// pass is rebuild, unless the rule would change nothing, which is usual and far cheaper to find out. The rule is
// tried on p's own nodes, so it may have no other effect, and p may not be the caller's: it gains some dead nodes.
func (apply rule) pass(p graph.Function) (graph.Function, error) {
	var args []*graph.Node
	for _, n := range p.Live() {
		if n.Kind == graph.KindParameter {
			continue
		}
		args = append(args[:0], n.Args...)
		if next := apply(p.Graph, n, args); next == nil && !slices.Equal(args, n.Args) || next != nil && !alike(next, n) {
			return rebuild(p, apply)
		}
	}
	return p, nil
}

// alike reports whether two nodes do the same to the same operands.
func alike(x, y *graph.Node) bool {
	var a, b [64]byte
	return x.Err() == nil && slices.Equal(x.Args, y.Args) && x.Literal == y.Literal && x.Callee == y.Callee &&
		bytes.Equal(x.AppendSignature(a[:0]), y.AppendSignature(b[:0]))
}

// rebuild copies the parameters and, through a rule, the live nodes.
func rebuild(p graph.Function, apply rule) (graph.Function, error) {
	return rebuildAs(p, func(s layouts.Shape) layouts.Shape { return s }, apply)
}

// rebuildAs is rebuild that gives the parameters other shapes.
func rebuildAs(p graph.Function, parameter func(layouts.Shape) layouts.Shape, apply rule) (graph.Function, error) {
	g := graph.New()
	moved := make([]*graph.Node, len(p.Graph.Nodes()))
	for _, n := range p.Graph.Parameters() {
		retyped := *n
		retyped.Shape = parameter(n.Shape)
		moved[n.ID()] = g.Clone(&retyped)
		if err := moved[n.ID()].Err(); err != nil {
			return graph.Function{}, err
		}
	}
	var args []*graph.Node
	for _, n := range p.Live() {
		if n.Kind == graph.KindParameter {
			continue
		}
		args = args[:0]
		for _, arg := range n.Args {
			args = append(args, moved[arg.ID()])
		}
		next := apply(g, n, args)
		if next == nil {
			next = g.Clone(n, args...)
		}
		if err := next.Err(); err != nil {
			return graph.Function{}, err
		}
		moved[n.ID()] = next
	}
	return graph.Function{Graph: g, Outputs: idioms.Map(p.Outputs, func(n *graph.Node) *graph.Node { return moved[n.ID()] })}, nil
}

// ownOutputs gives each output a computing node of its own, which can be
// written straight to the caller's buffer.
func ownOutputs(p graph.Function) (graph.Function, error) {
	taken := map[*graph.Node]bool{}
	for i, n := range p.Outputs {
		source := Unshaped(n)
		if taken[source] || source.Kind == graph.KindParameter || source.Kind == graph.KindConstant {
			source = graph.Apply(graph.OpCopy, source)
		}
		p.Outputs[i], taken[source] = source, true
	}
	return p, nil
}

// countUses returns, by node, how many times it is an operand or an output.
func countUses(p graph.Function) []int {
	uses := make([]int, len(p.Graph.Nodes()))
	for _, n := range p.Outputs {
		uses[n.ID()]++
	}
	for _, n := range p.Live() {
		for _, arg := range n.Args {
			uses[arg.ID()]++
		}
	}
	return uses
}
