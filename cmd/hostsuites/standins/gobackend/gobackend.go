// Package gobackend takes the place of compute's own, so that the tests that name
// GoMLX's Go backend in their code run on kiln too.
package gobackend

import (
	"sync"

	"github.com/gomlx/compute"

	kiln "github.com/kiln/kiln/adapters/gomlx"
)

// BackendName is the Go backend's name, to which kiln answers too.
const BackendName = "go"

func init() { compute.Register(BackendName, New) }

// New returns kiln. It ignores the Go backend's options.
func New(string) (compute.Backend, error) { return kiln.New("") }

// GetBackend returns the same backend on every call.
var GetBackend = sync.OnceValue(func() compute.Backend {
	backend, err := New("")
	if err != nil {
		panic(err)
	}
	return backend
})
