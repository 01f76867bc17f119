package conformance

import (
	"bytes"
	"cmp"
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
	backend.Options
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
// Where no number is given, a run has all that there are.
var variants = []variant{
	{backend.Options{Threads: 1}, parameters},
	{backend.Options{Threads: 1, Fusion: "off"}, parameters},
	{backend.Options{Threads: 1}, firstConstant},
	{backend.Options{Threads: 1, Frozen: "on"}, parameters},
	{backend.Options{}, parameters},
	{backend.Options{}, laterConstants},
	{backend.Options{Threads: 2, Fusion: "off"}, laterConstants},
	{backend.Options{Threads: 2}, constants},
}

// No reference says what these should give. They must compile, keep to their buffers and repeat themselves.
var lossyVariants = []variant{
	{backend.Options{Weights: "bf16", Math: "off"}, laterConstants},
	{backend.Options{Weights: "int8", Math: "off", Frozen: "on"}, parameters},
	{backend.Options{Weights: "int4", Math: "off", Threads: 1}, laterConstants},
	{backend.Options{Weights: "bf16", Math: "bf16", Frozen: "on"}, parameters},
	{backend.Options{Weights: "int8", Math: "int8", Threads: 1}, laterConstants},
	{backend.Options{Weights: "int4", Math: "int8", Frozen: "on"}, parameters},
}

// trial holds a case's memory, which all its executables share.
type trial struct {
	*builder
	*rand.Rand
	data    [][]byte // what the inputs hold before a run
	right   [][]byte // outputs that the reference has accepted
	lossy   bool     // the reference has no say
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
	r := rand.New(rand.NewPCG(t.seed, hash(isa)))
	switch effort {
	case Single:
		chosen = chosen[r.IntN(len(chosen)):][:1]
	case Quick:
		chosen = []variant{chosen[0], chosen[1+r.IntN(len(chosen)-1)]}
	}
	if t.layered && effort == Full {
		chosen = append(chosen, lossyVariants...)
	} else if t.layered {
		chosen = append(chosen, choose(r, lossyVariants...))
	}
	for _, v := range chosen {
		v.ISA, v.Weights, v.Math = isa, cmp.Or(v.Weights, "off"), cmp.Or(v.Math, "off") // whatever the environment says
		if t.lossy {
			clear(t.right)
		}
		t.lossy = v.Weights != "off"
		t.Rand = rand.New(rand.NewPCG(t.seed, hash(v.String()+v.name)))
		if err := guard.Catch(func() error { return t.try(v) }); err != nil {
			return fmt.Errorf("with %v and %s: %w", v.Options, v.name, err)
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

func (t *trial) try(v variant) error {
	f := t.copied(t.graph.Nodes(), v.constant).function()
	executable, err := backend.Compile(f.Graph, f.Outputs, v.Options)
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
	// An input keeps its buffer from run to run, and with that whatever is cached for a frozen one.
	inputs := each(t.in[:], func(in [][]byte) []*backend.Buffer {
		return each(passed, func(i int) *backend.Buffer { return t.inputs[i].buffer(in[i]) })
	})
	for i, r := range runs {
		if err := guard.Catch(func() error { return t.execute(executable, passed, inputs[r.side], r, i == 0) }); err != nil {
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

// buffer returns nil on failure, which a run refuses.
func (x value) buffer(data []byte) *backend.Buffer {
	b, _ := twins[x.dtype()].wrap(data, x.dims())
	return b
}

// execute runs an executable on the inputs with the numbers passed.
func (t *trial) execute(executable *backend.Executable, passed []int, inputs []*backend.Buffer, r run, first bool) (err error) {
	in, out, isDonated := t.in[r.side], t.out[r.side], func(i int) bool { return slices.Contains(r.donated, i) }
	for _, i := range passed {
		copy(in[i], t.data[i])
	}
	var outputs []*backend.Buffer
	if r.donated != nil {
		outputs, err = executable.RunDonating(inputs, each(passed, isDonated))
	} else {
		for i, v := range t.outputs {
			memory.Fill(out[i], 0xff-byte(r.side)) // so that an element that is never written makes two runs differ
			outputs = append(outputs, v.buffer(out[i]))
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
	if !t.lossy {
		if err := t.outputs[output].want().Check(got); err != nil {
			return err
		}
	}
	if !first {
		return errors.New("it differs from that of the first run")
	}
	t.right[output] = append([]byte{}, got...)
	return nil
}
