package order

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// picker is the routine that gives the first elements of each line, in order.
type picker struct {
	lines
	name        string
	axis, count int
	indices     bool // are a last result
	block       int  // if the keys are a shortlist, the size of its blocks

	candidates int   // keys in a line
	sizes      []int // of the operands' elements
}

// invoke takes the keys with each line along the last axis.
func (p picker) invoke(keys *graph.Node, operands []*graph.Node, hints ...*graph.Node) []*graph.Node {
	if len(operands) == 0 {
		return nil
	}
	if keys.Err() != nil {
		return failures(keys, len(operands))
	}
	dims := ints.With(operands[0].Shape.Dims, p.axis, p.count)
	p.candidates = keys.Shape.Dims[2]
	r := graph.Routine{Name: p.name, Tasks: p.number() * min(p.count, 1), Cycles: cycles(p.candidates, p.count),
		Run: func(results, args [][]byte, line int) error { return pick[int32](&p, results, args, line) }}
	if keys.Shape.DType == layouts.Int64 {
		r.Run = func(results, args [][]byte, line int) error { return pick[int64](&p, results, args, line) }
	}
	for _, x := range operands {
		r.Results, p.sizes = append(r.Results, layouts.NewShape(x.Shape.DType, dims...)), append(p.sizes, x.Shape.DType.Size())
	}
	if p.indices {
		r.Results = append(r.Results, layouts.NewShape(layouts.Int32, dims...))
	}
	return keys.Graph().Invoke(r, slices.Concat(operands, []*graph.Node{keys}, hints)...)
}

// cycles estimates the work of ordering the first few of so many keys.
func cycles(keys, count int) int { return 50 + 2*keys + 40*count }

func row[T layouts.Element](data []byte, number, length int) []T {
	return layouts.Elements[T](data)[number*length:][:length]
}

// start returns the place of a line's first element, in a tensor whose lines have some length.
func (l lines) start(line, length int) int {
	if l.inner == 1 {
		return line * length
	}
	return line/l.inner*length*l.inner + line%l.inner
}

func pick[K key](p *picker, results, args [][]byte, line int) error {
	keys, hints, bound := args[len(p.sizes)], args[len(p.sizes)+1:], greatest[K]()
	if p.block > 0 {
		bound = layouts.Elements[K](hints[1])[line]
	}
	var s sorter[K]
	defer s.release()
	items := s.first(row[K](keys, line, p.candidates), p.count, bound)
	if p.block > 0 {
		restore(p, items, row[int64](hints[0], line, p.count), line)
	}
	to, from := p.start(line, p.count), p.start(line, p.length)
	for i, size := range p.sizes {
		switch result, operand := results[i][to*size:], args[i][from*size:]; size {
		case 1:
			move[uint8](result, operand, items, p.inner)
		case 2:
			move[uint16](result, operand, items, p.inner)
		case 4:
			move[uint32](result, operand, items, p.inner)
		case 8:
			move[uint64](result, operand, items, p.inner)
		default:
			move[complex128](result, operand, items, p.inner)
		}
	}
	if p.indices {
		indices := layouts.Elements[int32](results[len(p.sizes)])[to:]
		for i, it := range items {
			indices[i*p.inner] = it.index
		}
	}
	return nil
}

func move[T layouts.Element, K key](result, operand []byte, items []item[K], stride int) {
	to, from := layouts.Elements[T](result), layouts.Elements[T](operand)
	for i, it := range items {
		to[i*stride] = from[int(it.index)*stride]
	}
}
