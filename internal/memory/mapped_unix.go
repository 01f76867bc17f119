//go:build unix

package memory

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Spill returns a copy of data that is mapped, for reading only, from a temporary
// file with no name. It takes memory only where it has been read since the last Evict.
func Spill(data []byte) (mapped []byte, unmap func(), err error) {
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

// Evict gives up the memory of what Spill has mapped, whose contents stay.
func Evict(mapped []byte) { _ = unix.Madvise(mapped, unix.MADV_DONTNEED) }

// Map is New outside Go's heap, where the memory gives garbage no licence to grow as large.
func Map(size int) (data []byte, unmap func(), err error) {
	whole, err := unix.Mmap(-1, 0, size+hugePage, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, nil, err
	}
	return inHugePages(whole, size), func() { _ = unix.Munmap(whole) }, nil
}
