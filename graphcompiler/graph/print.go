package graph

import (
	"fmt"
	"strings"
)

// String prints the node as one line of its graph.
func (n *Node) String() string {
	if err := n.Err(); err != nil {
		return "error: " + err.Error()
	}
	words := []string{n.Kind.String()}
	switch n.Kind {
	case KindElementwise:
		words[0] = n.Op.String()
	case KindReduce, KindScan, KindScatter, KindSegments:
		words = append(words, n.Op.String())
	case KindDot:
		if n.Words.Valid() {
			words = append(words, n.Words.String())
		}
	case KindRoutine:
		words = append(words, fmt.Sprintf("%q", n.Callee.Routine.Name))
	}
	for _, arg := range n.Args {
		words = append(words, fmt.Sprintf("%%%d", arg.id))
	}
	switch {
	case n.Kind == KindParameter:
		words = append(words, fmt.Sprintf("%q", n.Name))
	case n.Kind == KindConstant && n.Shape.Size() == 1:
		words = append(words, fmt.Sprintf("%#x", n.Literal.Bits()))
	case n.Kind == KindView:
		words = append(words, n.View.String())
	case n.Kind == KindGather || n.Kind == KindScatter:
		words = append(words, fmt.Sprint(n.Windows, " windows ", n.View))
	case n.Kind == KindResult:
		words = append(words, fmt.Sprint(n.Axes[0]))
	case n.Axes != nil:
		words = append(words, fmt.Sprint("axes=", n.Axes))
	}
	return fmt.Sprintf("%%%d %v = %s", n.id, n.Shape, strings.Join(words, " "))
}

// String prints the graph, a node to a line.
func (g *Graph) String() string {
	var text strings.Builder
	for _, n := range g.nodes {
		fmt.Fprintln(&text, n)
		if n.Callee != nil {
			for _, body := range n.Callee.Bodies {
				for line := range strings.Lines(body.String()) {
					text.WriteString("  " + line)
				}
			}
		}
	}
	return text.String()
}

// String prints the function's graph, and what it returns.
func (f Function) String() string {
	text := f.Graph.String() + "return"
	for _, n := range f.Outputs {
		text += fmt.Sprintf(" %%%d", n.id)
	}
	return text + "\n"
}
