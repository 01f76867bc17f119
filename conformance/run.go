package conformance

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/internal/guard"
	"github.com/kiln/kiln/internal/memory"
)

// variant is one way to compile a case.
type variant struct {
	threads int
	fusion  string
	operands
}

// operands says which inputs are constants.
type operands struct {
	name     string
	inputs   int // with fewer, it would repeat another choice
	constant func(input int) bool
}

var (
	parameters     = operands{"parameters", 0, func(int) bool { return false }}
	firstConstant  = operands{"the first input constant", 2, func(i int) bool { return i == 0 }}
	laterConstants = operands{"later inputs constant", 2, func(i int) bool { return i > 0 }}
	constants      = operands{"constants", 1, func(int) bool { return true }}
)

// One thread comes first, as a fault can only be caught on the calling goroutine.
var variants = []variant{
	{1, "on", parameters}, {1, "off", parameters}, {1, "on", firstConstant},
	{2, "on", parameters}, {2, "on", laterConstants}, {2, "off", laterConstants}, {2, "on", constants},
}

// trial holds a case's memory, which all its executables share.
type trial struct {
	*builder
	*rand.Rand
	data    [][]byte // what the inputs hold before a run
	right   [][]byte // outputs that the reference has accepted
	in, out [2][][]byte
	blocks  []*guard.Block
}

var sides = [2]guard.Side{guard.End, guard.Start}

// check returns the first failure on each instruction set.
func (b *builder) check(effort Effort, isas []string) []error {
	defer memory.Poison()()
	t := &trial{builder: b, right: make([][]byte, len(b.outputs))}
	failures, err := make([]error, len(isas)), b.function().Err()
	if err == nil {
		err = t.allocate()
	}
	for i := 0; i < len(isas) && err == nil; i++ {
		failures[i] = t.tryVariants(effort, isas[i])
	}
	for _, block := range t.blocks {
		err = errors.Join(err, block.Free())
	}
	return each(failures, func(failure error) error { return errors.Join(failure, err) })
}

func (t *trial) tryVariants(effort Effort, isa string) error {
	chosen := filter(variants, func(v variant) bool { return len(t.inputs) >= v.inputs })
	switch r := rand.New(rand.NewPCG(t.seed, hash(isa))); effort {
	case Single:
		chosen = chosen[r.IntN(len(chosen)):][:1]
	case Quick:
		chosen = []variant{chosen[0], chosen[1+r.IntN(len(chosen)-1)]}
	}
	for _, v := range chosen {
		options := backend.Options{Threads: v.threads, ISA: isa, Fusion: v.fusion}
		t.Rand = rand.New(rand.NewPCG(t.seed, hash(options.String()+v.name)))
		if err := guard.Catch(func() error { return t.try(v, options) }); err != nil {
			return fmt.Errorf("with %v and %s: %w", options, v.name, err)
		}
	}
	return nil
}

func (t *trial) allocate() (err error) {
	t.data = each(wants(t.inputs), (*tensor).Bytes)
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

func (t *trial) guarded(values []value, side guard.Side) (data [][]byte, err error) {
	for _, v := range values {
		block, err := guard.New(v.node.Shape.Bytes(), side)
		if err != nil {
			return nil, err
		}
		t.blocks, data = append(t.blocks, block), append(data, block.Bytes)
	}
	return data, nil
}

func (t *trial) try(v variant, options backend.Options) error {
	f := t.copied(t.graph.Nodes(), v.constant).function()
	executable, err := backend.Compile(f.Graph, f.Outputs, options)
	if err != nil {
		return err
	}
	passed := filter(axesBelow(len(t.inputs)), func(i int) bool { return !v.constant(i) })
	runs := []run{{side: 0}, {side: 1}}
	if len(passed) > 0 {
		runs = append(runs, run{0, passed})
	}
	if len(passed) > 1 {
		runs = append(runs, run{1, filter(passed, func(int) bool { return t.IntN(2) == 0 })})
	}
	for i, r := range runs {
		if err := guard.Catch(func() error { return t.execute(executable, passed, r, i == 0) }); err != nil {
			return fmt.Errorf("%v: %w", r, err)
		}
	}
	return nil
}

// run is one way to call an executable.
type run struct {
	side    int
	donated []int // inputs; if this is nil, the caller provides the outputs
}

func (r run) String() string {
	if r.donated == nil {
		return fmt.Sprint("guarded at the ", sides[r.side])
	}
	return fmt.Sprint("donating inputs ", r.donated)
}

// execute runs an executable that takes the inputs with the numbers passed.
func (t *trial) execute(executable *backend.Executable, passed []int, r run, first bool) (err error) {
	buffer := func(v value, data []byte) *backend.Buffer {
		b, _ := twins[v.dtype()].wrap(data, v.dims()) // the run refuses the nil of a failure
		return b
	}
	in, out, isDonated := t.in[r.side], t.out[r.side], func(i int) bool { return slices.Contains(r.donated, i) }
	inputs := each(passed, func(i int) *backend.Buffer {
		copy(in[i], t.data[i])
		return buffer(t.inputs[i], in[i])
	})
	var outputs []*backend.Buffer
	if r.donated != nil {
		outputs, err = executable.RunDonating(inputs, each(passed, isDonated))
	} else {
		for i, v := range t.outputs {
			memory.Fill(out[i], 0xff-byte(r.side)) // so that an element that is never written makes two runs differ
			outputs = append(outputs, buffer(v, out[i]))
		}
		err = executable.RunInto(outputs, inputs)
	}
	if err != nil {
		return err
	}
	for _, i := range passed {
		if !isDonated(i) && !bytes.Equal(in[i], t.data[i]) {
			return fmt.Errorf("input %d was changed", i)
		}
	}
	for i, output := range outputs {
		if err := t.judge(i, output.Bytes(), first); err != nil {
			return fmt.Errorf("output %d: %w", i, err)
		}
		output.Release()
	}
	return nil
}

// judge checks an output. After an executable's first run, it must repeat itself.
func (t *trial) judge(output int, got []byte, first bool) error {
	if t.right[output] != nil && bytes.Equal(got, t.right[output]) {
		return nil
	}
	if err := t.outputs[output].want().Check(got); err != nil {
		return err
	}
	if !first {
		return errors.New("it differs from that of the first run")
	}
	t.right[output] = append([]byte{}, got...)
	return nil
}
