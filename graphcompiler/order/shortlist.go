package order

import (
	"math"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// The first k elements of a line lie in the k blocks whose least keys come first.
// Vector code finds each block's least key, so Go sees about √(nk) keys and not n.

// minBlock is the widest vector of keys.
const minBlock = 16

// shortlist returns the keys of the elements that may be among the first. If it
// leaves some out, the hints are the blocks that it took and the bound on the keys.
func (p *picker) shortlist(x *graph.Node, d Direction) (candidates *graph.Node, hints []*graph.Node) {
	block := minBlock
	for p.count > 0 && block*block < p.length/p.count {
		block *= 2
	}
	blocks, rows := p.length/block, p.rows(x)
	if p.count == 0 || p.number() == 0 || blocks < 2*p.count {
		return keys(rows, d), nil
	}
	p.block = block
	whole := graph.View(x, []int{p.outer, blocks, block, p.inner},
		layouts.Strided{Strides: []int{p.length * p.inner, block * p.inner, p.inner, 1}})
	least := graph.Transpose(graph.Reduce(graph.OpMin, keys(whole, d), 2), 0, 2, 1)
	run := p.chooseBlocks(least.Shape.DType)
	hints = x.Graph().Invoke(graph.Routine{Name: p.name, Tasks: p.number(), Cycles: cycles(blocks, p.count), Run: run,
		Results: []layouts.Shape{layouts.NewShape(layouts.Int64, p.number()*p.count), layouts.NewShape(least.Shape.DType, p.number())}}, least)
	windows := graph.Windows{Dims: []int{x.Shape.Size() - (block-1)*p.inner, block}, Map: layouts.Strided{Strides: []int{1, p.inner}}}
	chosen := graph.Reshape(graph.Gather(x, hints[0], windows), p.outer, p.inner, p.count*block)
	return graph.Concat(2, keys(chosen, d), keys(graph.SliceAxis(rows, 2, blocks*block, p.length), d)), hints
}

func (p picker) chooseBlocks(t layouts.DType) func(results, args [][]byte, line int) error {
	if t == layouts.Int32 {
		return func(results, args [][]byte, line int) error { return chooseBlocks[int32](&p, results, args, line) }
	}
	return func(results, args [][]byte, line int) error { return chooseBlocks[int64](&p, results, args, line) }
}

// chooseBlocks gives the places where a line's best blocks start, in rising order,
// and the least key of the worst of them.
func chooseBlocks[K key](p *picker, results, args [][]byte, line int) error {
	least := row[K](args[0], line, p.length/p.block)
	var s sorter[K]
	defer s.release()
	last := s.first(least, p.count, greatest[K]())[p.count-1]
	layouts.Elements[K](results[1])[line] = last.key
	starts, origin, step := row[int64](results[0], line, p.count), p.start(line, p.length), p.block*p.inner
	for i, found := 0, 0; found < len(starts); i++ {
		if k := least[i]; k <= last.key && (k < last.key || i <= int(last.index)) {
			starts[found] = int64(origin + i*step)
			found++
		}
	}
	return nil
}

func greatest[K key]() K {
	if wide := int64(math.MaxInt64); int64(K(wide)) == wide {
		return K(wide)
	}
	return math.MaxInt32
}

// restore turns indices into a line's shortlist into indices into the line.
func restore[K key](p *picker, items []item[K], starts []int64, line int) {
	origin := p.start(line, p.length)
	for i := range items {
		at, within := int(items[i].index)/p.block, int(items[i].index)%p.block
		first := p.length - p.length%p.block
		if at < len(starts) {
			first = (int(starts[at]) - origin) / p.inner
		}
		items[i].index = int32(first + within)
	}
}
