//go:build (amd64 || arm64) && unix && !ios

package jit

import "golang.org/x/sys/unix"

func mapPages(size int) ([]byte, error) {
	return unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
}

func unmapPages(pages []byte) { _ = unix.Munmap(pages) }

func makeExecutable(pages []byte) error {
	if err := unix.Mprotect(pages, unix.PROT_READ|unix.PROT_EXEC); err != nil {
		return err
	}
	syncCaches(pages)
	return nil
}

func makeWritable(pages []byte) error { return unix.Mprotect(pages, unix.PROT_READ|unix.PROT_WRITE) }
