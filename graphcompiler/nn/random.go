package nn

import (
	"encoding/binary"
	"math/rand/v2"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// A Generator returns a tensor of random unsigned integers, and the state to use
// next. A state is a vector of Uint64. An integer that is shorter than the
// generator's words takes the low bits of one, and a longer one takes two, low first.
type Generator func(state *graph.Node, shape layouts.Shape) (bits, next *graph.Node)

// Philox is the Generator Philox-4x32-10. Its state is a key, and the low and
// high halves of a 128-bit counter.
func Philox(state *graph.Node, shape layouts.Shape) (bits, next *graph.Node) {
	return counting{"philox", 1, 2, 4, layouts.Uint32, philoxWords}.generate(state, shape)
}

// ThreeFry is the Generator ThreeFry-2x32-20. Its state is a key and a counter.
func ThreeFry(state *graph.Node, shape layouts.Shape) (bits, next *graph.Node) {
	return counting{"threefry", 1, 1, 2, layouts.Uint32, inBlocks(threeFryBlock)}.generate(state, shape)
}

// SplitMix64 is that Generator. Its state is a seed, and how many words it has given.
func SplitMix64(state *graph.Node, shape layouts.Shape) (bits, next *graph.Node) {
	return counting{"splitmix64", 1, 1, 1, layouts.Uint64, inBlocks(splitMixBlock)}.generate(state, shape)
}

// ChaCha8 is the Generator that gives the key stream of eight-round ChaCha, with a
// nonce of 0. Its state is the four parts of a key, and a counter.
func ChaCha8(state *graph.Node, shape layouts.Shape) (bits, next *graph.Node) {
	return counting{"chacha8", 4, 1, 16, layouts.Uint32, inBlocks(chaChaBlock)}.generate(state, shape)
}

// PCG is the Generator of math/rand/v2, whose state is its high and low halves.
// Each word depends on the one before, so it runs in Go and on one thread.
func PCG(state *graph.Node, shape layouts.Shape) (bits, next *graph.Node) {
	if bad := checkGenerator("pcg", state, 2, shape); bad != nil {
		return bad, bad
	}
	results := state.Graph().Invoke(graph.Routine{
		Name: "pcg", Results: []layouts.Shape{layouts.NewShape(layouts.Uint64, shape.Dims...), state.Shape},
		Tasks: 1, Cycles: 8 * shape.Size(), Run: runPCG,
	}, state)
	return graph.Convert(results[0], shape.DType), results[1]
}

func runPCG(results, args [][]byte, _ int) error {
	state, words, next := layouts.Elements[uint64](args[0]), layouts.Elements[uint64](results[0]), layouts.Elements[uint64](results[1])
	source := rand.NewPCG(state[0], state[1])
	for i := range words {
		words[i] = source.Uint64()
	}
	encoded, err := source.AppendBinary(make([]byte, 0, 32))
	if err != nil {
		return err
	}
	halves := encoded[len(encoded)-16:]
	next[0], next[1] = binary.BigEndian.Uint64(halves), binary.BigEndian.Uint64(halves[8:])
	return nil
}

// counting is a generator that enciphers each value of a counter into a block of words.
type counting struct {
	name                     string
	keyLength, counterLength int // in Uint64s
	blockLength              int
	word                     layouts.DType
	words                    stream
}

// A stream returns so many blocks of words.
type stream func(key, counter []*graph.Node, blocks int) *graph.Node

// inBlocks makes a stream of a cipher.
func inBlocks(cipher func(key, counter []*graph.Node) []*graph.Node) stream {
	return func(key, counter []*graph.Node, blocks int) *graph.Node {
		return graph.Concat(1, cipher(key, advance(counter, key[0].Graph().Iota(layouts.NewShape(layouts.Uint64, blocks, 1), 0)))...)
	}
}

func philoxWords(key, counter []*graph.Node, blocks int) *graph.Node {
	const most = graph.MaxPhilox / 4
	g := key[0].Graph()
	state := graph.BroadcastInDim(graph.Concat(0, append(key, counter...)...), []int{3, 2}, 0)
	words := graph.Philox(graph.Convert(graph.Apply(graph.OpShiftRight, state, graph.Const(g, []uint64{0, 32}, 2)), layouts.Uint32), 4*min(blocks, most))
	if blocks <= most {
		return words
	}
	return graph.Concat(0, words, philoxWords(key, advance(counter, g.Scalar(layouts.Uint64, most)), blocks-most))
}

func (c counting) generate(state *graph.Node, shape layouts.Shape) (bits, next *graph.Node) {
	if bad := checkGenerator(c.name, state, c.keyLength+c.counterLength, shape); bad != nil {
		return bad, bad
	}
	var parts []*graph.Node
	for i := range state.Shape.Size() {
		parts = append(parts, graph.SliceAxis(state, 0, i, i+1))
	}
	g, key, counter := state.Graph(), parts[:c.keyLength:c.keyLength], parts[c.keyLength:]
	wordsEach := max(shape.DType.Size()/c.word.Size(), 1)
	blocks := ints.CeilDiv(shape.Size()*wordsEach, c.blockLength)
	words := c.words(key, counter, blocks)
	if wordsEach == 2 && words.Kind == graph.KindPhilox { // each half would draw all of the blocks for itself
		words = graph.Barrier(words)
	}
	part := func(i int) *graph.Node {
		each := layouts.Strided{Offset: i, Strides: []int{wordsEach}}
		return graph.Convert(graph.View(words, []int{shape.Size()}, each), shape.DType)
	}
	if bits = part(0); wordsEach == 2 {
		bits = graph.Apply(graph.OpOr, bits, shiftLeft(part(1), 32))
	}
	next = graph.Concat(0, append(key, advance(counter, g.Scalar(layouts.Uint64, float64(blocks)))...)...)
	return graph.Reshape(bits, shape.Dims...), next
}

// advance adds to a counter, whose lowest part comes first.
func advance(counter []*graph.Node, by *graph.Node) []*graph.Node {
	return idioms.Map(counter, func(part *graph.Node) *graph.Node {
		sum := graph.Add(part, by)
		by = graph.Convert(graph.Apply(graph.OpLess, sum, part), layouts.Uint64)
		return sum
	})
}

func checkGenerator(name string, state *graph.Node, length int, shape layouts.Shape) *graph.Node {
	if bad := graph.Failed(state); bad != nil {
		return bad
	}
	if err := shape.Check(); err != nil {
		return graph.Errorf(name, []*graph.Node{state}, "%w", err)
	}
	if want := layouts.NewShape(layouts.Uint64, length); !state.Shape.Equal(want) || !shape.DType.Is(layouts.Unsigned) {
		return graph.Errorf(name, []*graph.Node{state}, "the state must be %v, and the result, %v, unsigned", want, shape)
	}
	return nil
}
