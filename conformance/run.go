package conformance

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/guard"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/layouts"
)

// variant is one way to compile a case.
type variant struct {
	name     string
	threads  int
	inputs   int // with fewer, it would repeat another variant
	constant func(input int) bool
}

// One thread comes first, as a fault can only be caught on the calling goroutine.
var variants = []variant{
	{"parameters", 1, 0, func(int) bool { return false }},
	{"first input constant", 1, 2, func(i int) bool { return i == 0 }},
	{"parameters", 2, 0, func(int) bool { return false }},
	{"later inputs constant", 2, 2, func(i int) bool { return i > 0 }},
	{"constants", 2, 1, func(int) bool { return true }},
}

// trial holds a case's buffers, which all its executables share.
type trial struct {
	*builder
	data   [][]byte // what the inputs must still hold after a run
	in     [2][]*backend.Buffer
	out    [2][]*backend.Buffer
	blocks []*guard.Block
}

var sides = [2]guard.Side{guard.End, guard.Start}

func (b *builder) check(isas []string) (err error) {
	for _, v := range b.outputs {
		if err := v.node.Err(); err != nil {
			return fmt.Errorf("%s: %w", b.name, err)
		}
	}
	t := &trial{builder: b}
	defer func() {
		for _, block := range t.blocks {
			err = errors.Join(err, block.Free())
		}
	}()
	if err := t.allocate(); err != nil {
		return err
	}
	var failures []error
	for _, isa := range isas {
		for _, v := range variants {
			if len(b.inputs) < v.inputs {
				continue
			}
			options := backend.Options{Threads: v.threads, ISA: isa}
			if err := guard.Catch(func() error { return t.try(v, options) }); err != nil {
				failures = append(failures, fmt.Errorf("%s with %v and %s: %w", b.name, options, v.name, err))
				break
			}
		}
	}
	if failures != nil {
		return fmt.Errorf("%w\n%v", errors.Join(failures...), b)
	}
	return nil
}

func (t *trial) allocate() (err error) {
	for _, v := range t.inputs {
		t.data = append(t.data, v.want().Bytes())
	}
	for i, side := range sides {
		if t.in[i], err = t.guarded(t.inputs, side); err != nil {
			return err
		}
		if t.out[i], err = t.guarded(t.outputs, side); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) guarded(values []value, side guard.Side) ([]*backend.Buffer, error) {
	buffers := make([]*backend.Buffer, len(values))
	for i, v := range values {
		block, err := guard.New(v.node.Shape.Bytes(), side)
		if err != nil {
			return nil, err
		}
		t.blocks = append(t.blocks, block)
		if buffers[i], err = twins[v.dtype()].wrap(block.Bytes, v.dims()); err != nil {
			return nil, err
		}
	}
	return buffers, nil
}

func wrap[T layouts.Element](data []byte, dims []int) (*backend.Buffer, error) {
	return backend.Wrap(layouts.Elements[T](data), dims...)
}

func (t *trial) try(v variant, options backend.Options) error {
	executable, err := t.compile(v, options)
	if err != nil {
		return err
	}
	for i, side := range sides {
		if err := guard.Catch(func() error { return t.execute(executable, v, i) }); err != nil {
			return fmt.Errorf("guarded at the %v: %w", side, err)
		}
	}
	for i, output := range t.outputs {
		first, second := t.out[0][i].Bytes(), t.out[1][i].Bytes()
		if err := output.want().Check(first); err != nil {
			return fmt.Errorf("output %d: %w", i, err)
		}
		if !bytes.Equal(first, second) {
			return errors.Join(fmt.Errorf("output %d differs between two runs", i), output.want().Check(second))
		}
	}
	return nil
}

// compile compiles a copy of the graph in which the variant's inputs are constants.
func (t *trial) compile(v variant, options backend.Options) (*backend.Executable, error) {
	g := graph.New()
	copies := make([]*graph.Node, len(t.graph.Nodes()))
	for id, n := range t.graph.Nodes() {
		if input := slices.Index(t.graph.Parameters(), n); input >= 0 && v.constant(input) {
			literal, err := graph.NewLiteral(n.Shape, slices.Clone(t.data[input]))
			if err != nil {
				return nil, err
			}
			copies[id] = g.Constant(literal)
			continue
		}
		copies[id] = g.Clone(n, each(n.Args, func(arg *graph.Node) *graph.Node { return copies[arg.ID()] })...)
	}
	return backend.Compile(g, each(t.outputs, func(v value) *graph.Node { return copies[v.node.ID()] }), options)
}

func (t *trial) execute(executable *backend.Executable, v variant, side int) error {
	var parameters []*backend.Buffer
	for i, input := range t.in[side] {
		copy(input.Bytes(), t.data[i])
		if !v.constant(i) {
			parameters = append(parameters, input)
		}
	}
	// Each run starts from other garbage, so an element that is never written makes them differ.
	for _, output := range t.out[side] {
		fill(output.Bytes(), 0x5a+byte(side))
	}
	if side == 0 { // the second run finds what the first one left
		t.poison(executable.Stats().ArenaBytes)
	}
	if err := executable.RunInto(t.out[side], parameters); err != nil {
		return err
	}
	for i, input := range t.in[side] {
		if !bytes.Equal(input.Bytes(), t.data[i]) {
			return fmt.Errorf("input %d was changed", i)
		}
	}
	return nil
}

// poison leaves NaN in the recycled blocks that a run may be given: they hold
// its arena, and scratch memory that is in proportion to its values.
func (t *trial) poison(arena int) {
	scratch := 16 << 10
	for _, n := range t.graph.Nodes() {
		scratch = min(scratch+n.Shape.Bytes(), 1<<20)
	}
	for size := arena + 1; size <= arena+scratch; {
		block := memory.Get(size)
		fill(block.Bytes[:cap(block.Bytes)], 0xff)
		size = cap(block.Bytes) + 1
		block.Put()
	}
}

func fill(data []byte, b byte) {
	for done := copy(data, []byte{b}); done < len(data); done *= 2 {
		copy(data[done:], data[:done])
	}
}
