package kiln

import "github.com/kiln/kiln/backend"

// Executables returns what RunAll and Train last ran.
func (m *Machine) Executables() (list [2]*backend.Executable) {
	for i, p := range []*program{m.plain, m.training} {
		if p != nil {
			list[i] = p.executable
		}
	}
	return list
}

// FrozenTensors returns how many tensors have a shared buffer.
func FrozenTensors() int {
	frozenTensors.Lock()
	defer frozenTensors.Unlock()
	return len(frozenTensors.of)
}
