package kiln

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"weak"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/kiln/kiln/backend"
)

// chooseFrozen settles which nodes the user has promised not to change. If they
// are not named, the option "frozen" covers all that already have a value.
func (s *settings) chooseFrozen(in *source) error {
	constants := map[gorgonia.Value]bool{} // a graph holds copies of their nodes
	for n := range s.frozen {
		switch {
		case n == nil:
			return errors.New("kiln: a frozen node is nil")
		case opName(n) == "constantTensor":
			constants[n.Value()] = true
		case !n.IsVar():
			return fmt.Errorf("kiln: %s cannot be frozen, as it is neither an input nor a tensor constant", describe(n))
		}
	}
	chosen := nodeSet{}
	for _, n := range in.nodes {
		isConstant := opName(n) == "constantTensor"
		if s.frozen != nil {
			chosen[n] = s.frozen[n] || isConstant && constants[n.Value()]
		} else if s.backend.Frozen == "on" {
			chosen[n] = isConstant || n.IsVar() && n.Value() != nil
		}
	}
	s.frozen, s.backend.Frozen = chosen, "off"
	return nil
}

// frozen returns the frozen nodes, less those that this very graph trains or sets.
func (s *source) frozen(options settings) nodeSet {
	frozen := maps.Clone(options.frozen)
	for _, n := range s.nodes {
		switch {
		case s.isWeight(n):
			delete(frozen, n)
		case opName(n) == "letOp":
			delete(frozen, s.operands[n][0])
		}
	}
	return frozen
}

// frozenTensor is the one buffer of a frozen tensor, which keeps its packed copies.
type frozenTensor struct {
	tensor weak.Pointer[tensor.Dense]
	data   *byte // Gorgonia recycles tensors, and gives them other memory
	buffer *backend.Buffer
}

// frozenTensors has an entry for each shape that a tensor is read as, until the tensor is collected.
var frozenTensors = struct {
	sync.Mutex
	of map[weak.Pointer[tensor.Dense]][]*frozenTensor
}{of: map[weak.Pointer[tensor.Dense]][]*frozenTensor{}}

func (r *reader) frozenBuffer(t *tensor.Dense) (*backend.Buffer, error) {
	data := &r.from.data[0]
	if r.shared != nil && r.shared.data == data && r.shared.tensor.Value() == t {
		return r.shared.buffer, nil
	}
	frozenTensors.Lock()
	defer frozenTensors.Unlock()
	key := weak.Make(t)
	entries, known := frozenTensors.of[key]
	entries = slices.DeleteFunc(slices.Clone(entries), func(f *frozenTensor) bool { return f.data != data })
	i := slices.IndexFunc(entries, func(f *frozenTensor) bool { return f.buffer.Shape().Equal(r.shape) })
	if i < 0 {
		r.wrapped, r.gathered = nil, nil // they belong to other tensors
		buffer, err := r.buffer()
		if err != nil {
			return nil, err
		}
		i, entries = len(entries), append(entries, &frozenTensor{key, data, buffer})
	}
	if !known {
		runtime.AddCleanup(t, forgetFrozen, key)
	}
	frozenTensors.of[key], r.shared = entries, entries[i]
	return r.shared.buffer, nil
}

func forgetFrozen(key weak.Pointer[tensor.Dense]) {
	frozenTensors.Lock()
	defer frozenTensors.Unlock()
	delete(frozenTensors.of, key)
}
