//go:build unix

package guard

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// New returns size zeroed bytes that are guarded on one side.
func New(size int, side Side) (*Block, error) {
	page := unix.Getpagesize()
	usable := ((size+Margin)/page + 1) * page
	mapping, err := unix.Mmap(-1, 0, page+usable+page, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, fmt.Errorf("guard: mapping %d bytes: %w", size, err)
	}
	inside := mapping[page : page+usable]
	if err := unix.Mprotect(inside, unix.PROT_READ|unix.PROT_WRITE); err != nil {
		return nil, fmt.Errorf("guard: opening %d bytes: %w", size, errors.Join(err, unix.Munmap(mapping)))
	}
	if side == End {
		inside = inside[usable-size-Margin:]
	}
	return &Block{inside[:size:size], mapping}, nil
}

// Free gives the memory back. It must not be used again.
func (b *Block) Free() error { return unix.Munmap(b.mapping) }
