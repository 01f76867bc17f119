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
	others provenance // the inputs after the first
	data   []byte
}

// provenance is the contents that some inputs had when a thing was made from them.
type provenance []weak.Pointer[kept]

func provenanceOf(inputs []*Buffer, which []int) (p provenance) {
	for _, i := range which {
		p = append(p, weak.Make(inputs[i].contents()))
	}
	return p
}

// holds reports whether those inputs of a run have the same contents.
func (p provenance) holds(inputs []*Buffer, which []int) bool {
	return slices.EqualFunc(p, which, func(then weak.Pointer[kept], i int) bool { return then.Value() == inputs[i].contents() })
}

// lost reports whether no run can have them again.
func (p provenance) lost() bool {
	return slices.ContainsFunc(p, func(then weak.Pointer[kept]) bool { return then.Value() == nil })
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
	all := true
	for i, slot := range k.slots {
		derived[slot] = nil
		for j := range values {
			if v := &values[j]; v.recipe == k.recipes[i] && v.others.holds(inputs, k.inputs[1:]) {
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
	values := slices.DeleteFunc(slices.Clone(*owner.values.Load()), func(v keptValue) bool { return v.others.lost() })
	if k.find(derived, values, inputs) {
		return nil
	}
	var sources, results [][]byte
	for _, input := range k.inputs {
		sources = append(sources, inputs[input].data)
	}
	others := provenanceOf(inputs, k.inputs[1:])
	for i, slot := range k.slots {
		data, err := k.program.room.New(k.bytes[i])
		if err != nil {
			return fmt.Errorf("kiln: %w", k.failure(err))
		}
		if results = append(results, data); derived[slot] == nil {
			derived[slot], values = results[i], append(values, keptValue{k.recipes[i], others, results[i]})
		}
	}
	if err := k.program.runOnce(results, sources); err != nil {
		return fmt.Errorf("kiln: %w", k.failure(err))
	}
	owner.values.Store(&values)
	return nil
}
