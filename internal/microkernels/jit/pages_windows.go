//go:build amd64 || arm64

package jit

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

var flushInstructionCache = windows.NewLazySystemDLL("kernel32.dll").NewProc("FlushInstructionCache")

func addressOf(pages []byte) uintptr { return uintptr(unsafe.Pointer(&pages[0])) }

func mapPages(size int) ([]byte, error) {
	address, err := windows.VirtualAlloc(0, uintptr(size), windows.MEM_RESERVE|windows.MEM_COMMIT, windows.PAGE_READWRITE)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(unsafe.Add(nil, address)), size), nil
}

func unmapPages(pages []byte) { _ = windows.VirtualFree(addressOf(pages), 0, windows.MEM_RELEASE) }

func makeExecutable(pages []byte) error {
	var before uint32
	if err := windows.VirtualProtect(addressOf(pages), uintptr(len(pages)), windows.PAGE_EXECUTE_READ, &before); err != nil {
		return err
	}
	if ok, _, err := flushInstructionCache.Call(uintptr(windows.CurrentProcess()), addressOf(pages), uintptr(len(pages))); ok == 0 {
		return err
	}
	return nil
}

func makeWritable(pages []byte) error {
	var before uint32
	return windows.VirtualProtect(addressOf(pages), uintptr(len(pages)), windows.PAGE_READWRITE, &before)
}
