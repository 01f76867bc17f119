// Package gomlx makes kiln a backend of GoMLX. Import it for its side effect,
//
//	import _ "github.com/kiln/kiln/adapters/gomlx"
//
// and choose it with GOMLX_BACKEND=kiln or compute.NewWithConfig("kiln:threads=2").
//
// The package records GoMLX's ops, replays them into the nodes of packages graph
// and nn once their sizes are known, and wraps the buffers of package backend.
// What has no translation is an error that wraps compute.ErrNotImplemented.
package gomlx

import (
	"fmt"
	"sync/atomic"

	"github.com/gomlx/compute"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/internal/memory"
)

// Name is the name under which the backend is registered.
const Name = "kiln"

func init() { compute.Register(Name, New) }

// New returns a backend with the options that backend.ParseOptions reads from config.
func New(config string) (compute.Backend, error) {
	options, err := backend.ParseOptions(config)
	if err != nil {
		return nil, err
	}
	if options, err = options.Resolve(); err != nil {
		return nil, err
	}
	return &device{options: options}, nil
}

// device is a compute.Backend with one device, the CPU.
type device struct {
	options   backend.Options
	finalized atomic.Bool
	quantised atomic.Bool // it has been given a large constant of bytes
}

var errBackendFinalized = fmt.Errorf("kiln: %w", compute.ErrBackendFinalized)

func (d *device) Name() string   { return Name }
func (d *device) String() string { return Name }

func (d *device) Description() string { return fmt.Sprintf("%s (%v)", Name, d.options) }

func (d *device) NumDevices() int { return 1 }

func (d *device) DeviceDescription(compute.DeviceNum) string { return "CPU, " + d.options.ISA }

// Finalize has no running call to wait for, because the garbage collector owns all
// of the memory. If there is much, it is asked to run soon.
func (d *device) Finalize() {
	d.finalized.Store(true)
	memory.TrimSoon(backend.ReadUsage().Bytes())
}

func (d *device) IsFinalized() bool { return d.finalized.Load() }

// check returns an error unless the backend is usable and has the device.
func (d *device) check(num compute.DeviceNum) error {
	switch {
	case d.IsFinalized():
		return errBackendFinalized
	case num != 0:
		return fmt.Errorf("kiln: there is no device %d, only device 0", num)
	}
	return nil
}

func notImplemented(call any) error { return failed(call, compute.ErrNotImplemented) }

// failed says which of GoMLX's calls an error comes from.
func failed(call any, err error) error { return fmt.Errorf("kiln: %v: %w", call, err) }
