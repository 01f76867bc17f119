//go:build unix

package memory

import (
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// mapFile returns a copy of data that is mapped, for reading only, from a temporary
// file with no name. It takes memory only where it has been read since the last Evict.
func mapFile(data []byte) (mapped []byte, unmap func(), err error) {
	file, err := os.CreateTemp("", "kiln")
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = file.Close() }()
	if err := os.Remove(file.Name()); err != nil {
		return nil, nil, err
	}
	// Linux may cache each write as one large page, all of which the lookup of one row would map.
	for part := range slices.Chunk(data, 64<<10) {
		if _, err := file.Write(part); err != nil {
			return nil, nil, err
		}
	}
	mapped, err = unix.Mmap(int(file.Fd()), 0, len(data), unix.PROT_READ, unix.MAP_SHARED)
	return mapped, func() { _ = unix.Munmap(mapped) }, err
}

// Evict gives up the memory of whole pages. Their contents stay only if they are a file's.
func Evict(mapped []byte) { _ = unix.Madvise(mapped, unix.MADV_DONTNEED) }

// mapZeros is New outside Go's heap.
func mapZeros(size int) (data []byte, unmap func(), err error) {
	whole, err := unix.Mmap(-1, 0, size+hugePage, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, nil, err
	}
	return inHugePages(whole, size), func() { _ = unix.Munmap(whole) }, nil
}

// probe asks whether the system would map so much, which ulimit or strict accounting
// may forbid. If Go's heap were refused, the process would end.
func probe(size int) error {
	const heapArena = 64 << 20 // the heap grows by so much
	if size < heapArena/4 {
		return nil
	}
	whole, err := unix.Mmap(-1, 0, size+2*heapArena, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return fmt.Errorf("the system refuses it: %w", err)
	}
	return unix.Munmap(whole)
}
