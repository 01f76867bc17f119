//go:build amd64 && unix

// Package jit makes machine code executable and calls it.
package jit

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/target"
)

// Supported reports whether this platform can run generated code.
const Supported = true

type kernel struct {
	code      []byte
	constants []byte
	scratch   int
}

// Load maps code as a kernel, which is unmapped when it is no longer referenced.
// The pages are never writable and executable at once.
func Load(code, constants []byte, scratch int) (target.Kernel, error) {
	pages, err := unix.Mmap(-1, 0, len(code), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, fmt.Errorf("mapping %d bytes for code: %w", len(code), err)
	}
	k := &kernel{pages, memory.New(len(constants)), scratch}
	runtime.AddCleanup(k, func(pages []byte) { _ = unix.Munmap(pages) }, pages)
	copy(k.code, code)
	copy(k.constants, constants)
	if err := unix.Mprotect(pages, unix.PROT_READ|unix.PROT_EXEC); err != nil {
		return nil, fmt.Errorf("making code executable (isa=portable needs none): %w", err)
	}
	return k, nil
}

func (k *kernel) Scratch() int { return k.scratch }

func (k *kernel) Run(buffers []unsafe.Pointer, scratch unsafe.Pointer, first, end int) {
	call(&k.code[0], unsafe.SliceData(buffers), scratch, unsafe.SliceData(k.constants), first, end)
	runtime.KeepAlive(k)
}

//go:noescape
func call(code *byte, buffers *unsafe.Pointer, scratch unsafe.Pointer, constants *byte, first, end int)
