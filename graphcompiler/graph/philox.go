package graph

import "github.com/kiln/kiln/layouts"

// MaxPhilox is the most words that one Philox node gives.
const MaxPhilox = 1 << 32

// Philox returns the first count words of the random stream Philox-4x32-10, as Uint32s. state
// is six Uint32s: the key and then the counter, each with its lowest word first. Like an
// iota, it is computed where it is read. nn.Philox also gives other types, and the next state.
func Philox(state *Node, count int) *Node {
	if bad := Failed(state); bad != nil {
		return bad
	}
	return state.graph.add("philox", Node{Kind: KindPhilox, Shape: layouts.NewShape(layouts.Uint32, count), Args: []*Node{state}})
}

func (n *Node) checkPhilox() error {
	state := n.Args[0].Shape
	return require(state.DType == layouts.Uint32 && state.Size() == 6 &&
		n.Shape.DType == layouts.Uint32 && n.Shape.Rank() == 1 && int64(n.Shape.Size()) <= MaxPhilox, "the state is not six u32s, or the result is no vector of up to 2³² of them")
}
