package backend

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/kiln/kiln/graphcompiler/graph"
)

// frozen returns f with all of its parameters frozen.
func frozen(f graph.Function) graph.Function {
	g := graph.New()
	for _, n := range f.Graph.Parameters() {
		g.FrozenParameter(n.Name, n.Shape)
	}
	return graph.Function{Graph: g, Outputs: g.Call(f, g.Parameters()...)}
}

// deriver makes some derived values from frozen inputs. They stay with the first input's buffer.
type deriver struct {
	weights string // for errors
	inputs  []int
	program *program

	slots, bytes []int // of each value
	recipes      []recipe
}

func (k *deriver) failure(err error) error {
	return fmt.Errorf("preparing the weights in %s: %w", k.weights, err)
}

// kept holds what has been derived from a buffer's present contents, and stands for those.
// Finding a value takes no lock.
type kept struct {
	adding   sync.Mutex
	values   atomic.Pointer[[]keptValue]
	variants variants
}

type keptValue struct {
	recipe recipe
	others []weak.Pointer[kept] // the contents of the inputs after the first
	data   []byte
}

func (b *Buffer) contents() *kept {
	if b.kept.Load() == nil {
		fresh := &kept{}
		fresh.values.Store(new([]keptValue))
		b.kept.CompareAndSwap(nil, fresh)
	}
	return b.kept.Load()
}

// forget is for a buffer that is about to be written.
func (b *Buffer) forget() {
	if b.kept.Load() != nil {
		b.kept.Store(nil)
	}
}

// find sets the slots whose values are among some, to nil if not, and reports whether all are.
func (k *deriver) find(derived [][]byte, values []keptValue, inputs []*Buffer) bool {
	all, same := true, func(other weak.Pointer[kept], input int) bool { return other.Value() == inputs[input].contents() }
	for i, slot := range k.slots {
		derived[slot] = nil
		for j := range values {
			if v := &values[j]; v.recipe == k.recipes[i] && slices.EqualFunc(v.others, k.inputs[1:], same) {
				derived[slot] = v.data
			}
		}
		all = all && derived[slot] != nil
	}
	return all
}

// fill sets k's slots to the values for a run's inputs, which it makes if no executable has yet.
func (k *deriver) fill(derived [][]byte, inputs []*Buffer) error {
	owner := inputs[k.inputs[0]].contents()
	if k.find(derived, *owner.values.Load(), inputs) {
		return nil
	}
	owner.adding.Lock()
	defer owner.adding.Unlock()
	values := slices.DeleteFunc(slices.Clone(*owner.values.Load()), func(v keptValue) bool {
		return slices.ContainsFunc(v.others, func(other weak.Pointer[kept]) bool { return other.Value() == nil })
	})
	if k.find(derived, values, inputs) {
		return nil
	}
	var sources, results [][]byte
	var contents []weak.Pointer[kept]
	for _, input := range k.inputs {
		sources, contents = append(sources, inputs[input].data), append(contents, weak.Make(inputs[input].contents()))
	}
	for i, slot := range k.slots {
		data, err := k.program.room.New(k.bytes[i])
		if err != nil {
			return fmt.Errorf("kiln: %w", k.failure(err))
		}
		if results = append(results, data); derived[slot] == nil {
			derived[slot], values = results[i], append(values, keptValue{k.recipes[i], contents[1:], results[i]})
		}
	}
	if err := k.program.runOnce(results, sources); err != nil {
		return fmt.Errorf("kiln: %w", k.failure(err))
	}
	owner.values.Store(&values)
	return nil
}
