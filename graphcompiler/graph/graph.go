package graph

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kiln/kiln/layouts"
)

// Kind says what a node does.
type Kind uint8

// The kinds of node.
const (
	KindParameter   Kind = iota + 1 // an input of each run
	KindConstant                    // the elements of Literal
	KindIota                        // 0, 1, 2, … along its one axis
	KindElementwise                 // Op on operands of the result's dimensions
	KindView                        // the operand's elements that View selects
	KindConcat                      // the operands, joined along Axes[0]
	KindReduce                      // the operand, with Axes folded away by Op
	KindScan                        // the operand's running totals by Op along Axes[0]
	KindDot                         // [batch,m,k] × [batch,k,n] → [batch,m,n]
	KindGather                      // the first operand's windows that the second numbers
	KindScatter                     // the first operand, with the third combined by Op into the windows that the second numbers
	KindBarrier                     // the first operand, after the others
	KindWhile                       // applies a body to its operands, for as long as the first holds; the body returns the first few anew
	KindIf                          // applies one of two bodies to the operands after the first
	KindRoutine                     // calls Go
	KindResult                      // result Axes[0] of the operand, which is of one of the three kinds above
	KindSegments                    // runs of the second operand's slices, which the first bounds, folded by Op
	KindWithin                      // the first operand, of whose rows a reduction by Op needs only the range that the others give
	KindPhilox                      // random words, from the operand's key and counter
)

var kindNames = [...]string{"invalid", "parameter", "constant", "iota", "elementwise", "view", "concat", "reduce", "scan", "dot",
	"gather", "scatter", "barrier", "while", "if", "routine", "result", "segments", "within", "philox"}

func (k Kind) String() string {
	if int(k) >= len(kindNames) {
		k = 0
	}
	return kindNames[k]
}

// Node is one value of a graph. Its fields are for reading only.
type Node struct {
	Kind   Kind
	Op     Op
	Words  layouts.Words // the operands' types, if a dot is a DotWords
	Frozen bool          // whether it is a FrozenParameter
	Shape  layouts.Shape
	Args   []*Node

	Axes    []int
	View    layouts.Strided
	Windows int // how many View leads to, along its first axis; or if set, the most slices of a segment that is not taken as empty
	Callee  *Callee
	Literal *Literal
	Name    string // of a parameter

	graph *Graph
	id    int
	err   error
}

// ID returns the node's position in its graph's Nodes.
func (n *Node) ID() int { return n.id }

// Graph returns the graph that holds the node.
func (n *Node) Graph() *Graph { return n.graph }

// Err returns why the node could not be built, or nil.
func (n *Node) Err() error {
	switch {
	case n != nil && n.err != nil:
		return n.err
	case n == nil || n.graph == nil:
		return errors.New("a node is nil or belongs to no graph")
	}
	return nil
}

// AppendSignature appends bytes that tell what the node does to its operands.
// They leave out its Literal and its Callee.
func (n *Node) AppendSignature(text []byte) []byte {
	text = append(text, byte(n.Kind), byte(n.Op), byte(n.Shape.DType), byte(n.Shape.Rank()), byte(len(n.Axes)), byte(n.Words.Left), byte(n.Words.Right))
	for a, stride := range n.View.Strides {
		if n.Kind == KindView && n.Shape.Dims[a] == 1 { // it never takes that step
			stride = 0
		}
		text = binary.AppendVarint(text, int64(stride))
	}
	for _, numbers := range [][]int{n.Shape.Dims, n.Axes, {n.View.Offset, n.Windows}} {
		for _, number := range numbers {
			text = binary.AppendVarint(text, int64(number))
		}
	}
	return text
}

// Graph holds nodes. One goroutine at a time may add to it.
type Graph struct {
	nodes       []*Node
	parameters  []*Node
	size, depth int // with its bodies
}

// New returns an empty graph.
func New() *Graph { return &Graph{} }

// Nodes returns every node, each after its operands.
func (g *Graph) Nodes() []*Node { return g.nodes }

// Parameters returns the inputs, in the order in which a run takes them.
func (g *Graph) Parameters() []*Node { return g.parameters }

// Parameter adds an input.
func (g *Graph) Parameter(name string, shape layouts.Shape) *Node {
	return g.add("parameter", Node{Kind: KindParameter, Name: name, Shape: layouts.NewShape(shape.DType, shape.Dims...)})
}

// FrozenParameter adds an input whose buffers never change once they have been
// run with, so that their packed copies can be kept. Each run may take another buffer.
func (g *Graph) FrozenParameter(name string, shape layouts.Shape) *Node {
	return g.add("parameter", Node{Kind: KindParameter, Name: name, Frozen: true, Shape: layouts.NewShape(shape.DType, shape.Dims...)})
}

// Iota returns a tensor whose elements are their own index along axis.
func (g *Graph) Iota(shape layouts.Shape, axis int) *Node {
	if axis < 0 || axis >= shape.Rank() {
		return Errorf("iota", nil, "%v has no axis %d", shape, axis)
	}
	counter := layouts.Int32
	if shape.Dims[axis]>>31 > 0 || shape.DType == layouts.Int64 || shape.DType == layouts.Uint64 {
		counter = layouts.Int64
	}
	ramp := g.add("iota", Node{Kind: KindIota, Shape: layouts.NewShape(counter, shape.Dims[axis])})
	return BroadcastInDim(Convert(ramp, shape.DType), shape.Dims, axis)
}

// Clone adds a node that does what n does, to other operands. n may belong to
// another graph.
func (g *Graph) Clone(n *Node, args ...*Node) *Node {
	if bad := cmp.Or(Failed(n), Failed(args...)); bad != nil {
		return bad
	}
	clone := *n
	clone.Args = slices.Clone(args)
	return g.add(n.Kind.String(), clone)
}

// add checks a node and appends it. Errors call it by the name op.
func (g *Graph) add(op string, n Node) *Node {
	n.graph, n.id = g, len(g.nodes)
	err := n.check()
	if err == nil {
		err = g.admit(&n)
	}
	if err != nil {
		return Errorf(op, n.Args, "%w", err)
	}
	g.nodes = append(g.nodes, &n)
	if n.Kind == KindParameter {
		g.parameters = append(g.parameters, &n)
	}
	return &n
}

// Failed returns a node with the first error among nodes, or nil if they have none.
func Failed(nodes ...*Node) *Node {
	for _, n := range nodes {
		if err := n.Err(); err != nil {
			return &Node{err: err}
		}
	}
	return nil
}

// Errorf returns a failed node whose error names an op, its operands' shapes and a cause.
// If an operand has failed, its error is passed on instead.
func Errorf(op string, args []*Node, format string, values ...any) *Node {
	if bad := Failed(args...); bad != nil {
		return bad
	}
	shapes := make([]string, len(args))
	for i, arg := range args {
		shapes[i] = arg.Shape.String()
	}
	return &Node{err: fmt.Errorf("%s(%s): %w", op, strings.Join(shapes, ", "), fmt.Errorf(format, values...))}
}
