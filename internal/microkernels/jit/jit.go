//go:build (amd64 || arm64) && (unix || windows) && !ios

// Package jit makes machine code executable and calls it.
package jit

import (
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/target"
)

// Check returns why this process cannot run generated code, or nil if it can.
var Check = sync.OnceValue(func() error {
	if err := checkSignature(); err != nil {
		return err
	}
	_, err := Load(make([]byte, 4), nil, 0)
	return err
})

type kernel struct {
	code      []byte
	constants []byte
	scratch   int
}

// Load maps code as a kernel, whose memory is freed when it is no longer referenced.
// The pages are never writable and executable at once.
func Load(code, constants []byte, scratch int) (target.Kernel, error) {
	pages, err := takePages(len(code))
	if err != nil {
		return nil, fmt.Errorf("mapping %d bytes for code: %w", len(code), err)
	}
	k := &kernel{pages, memory.New(len(constants)), scratch}
	runtime.AddCleanup(k, returnPages, pages)
	memory.Track(k, memory.Code, len(pages)+len(constants))
	copy(k.code, code)
	copy(k.constants, constants)
	if err := makeExecutable(pages); err != nil {
		return nil, fmt.Errorf("making code executable: %w", err)
	}
	return k, nil
}

func (k *kernel) Scratch() int { return k.scratch }

// Generated code cannot be preempted, so a loop of calls must stop for the garbage
// collector here, in this function's stack check.
//
//go:noinline
func (k *kernel) Run(buffers []unsafe.Pointer, scratch unsafe.Pointer, first, end int) {
	call(&k.code[0], unsafe.SliceData(buffers), scratch, unsafe.SliceData(k.constants), first, end)
	runtime.KeepAlive(k)
}

//go:noescape
func call(code *byte, buffers *unsafe.Pointer, scratch unsafe.Pointer, constants *byte, first, end int)
