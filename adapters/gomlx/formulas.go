package gomlx

import (
	"encoding/binary"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
)

// formulas works out sizes, each only once, as every layer of a model asks for the same ones.
type formulas struct {
	graph  *graph.Graph // which has no node twice
	copies map[*graph.Node]*graph.Node
	first  map[formula]*graph.Node
	values map[*graph.Node]*graph.Literal
}

type formula struct {
	callee *graph.Callee
	fields string
}

// evaluate returns the elements of a node that depends on no parameter.
func (f *formulas) evaluate(n *graph.Node) (*graph.Literal, error) {
	if n.Kind == graph.KindConstant {
		return n.Literal, nil
	}
	if f.graph == nil {
		*f = formulas{graph.New(), map[*graph.Node]*graph.Node{}, map[formula]*graph.Node{}, map[*graph.Node]*graph.Literal{}}
	}
	if n = f.copyOf(n); f.values[n] != nil {
		return f.values[n], nil
	}
	// Arithmetic on a few sizes is not worth machine code.
	compiled, err := backend.Compile(f.graph, []*graph.Node{n}, backend.Options{ISA: "portable", Threads: 1, Schedules: "off", Tune: "off", Explain: "off", Verbose: "off"})
	if err != nil {
		return nil, err
	}
	results, err := compiled.Run()
	if err != nil {
		return nil, err
	}
	f.values[n], err = graph.NewLiteral(n.Shape, results[0].Bytes())
	return f.values[n], err
}

func (f *formulas) copyOf(n *graph.Node) *graph.Node {
	if f.copies[n] != nil {
		return f.copies[n]
	}
	fields, args := n.AppendSignature(make([]byte, 0, 64)), make([]*graph.Node, len(n.Args))
	for i, arg := range n.Args {
		args[i] = f.copyOf(arg)
		fields = binary.AppendVarint(fields, int64(args[i].ID()))
	}
	if n.Literal != nil {
		fields = append(fields, n.Literal.Bytes()...)
	}
	key := formula{n.Callee, string(fields)}
	if f.first[key] == nil {
		f.first[key] = f.graph.Clone(n, args...)
	}
	f.copies[n] = f.first[key]
	return f.copies[n]
}
