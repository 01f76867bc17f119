//go:build !unix

package guard

// New returns size zeroed bytes of ordinary memory.
func New(size int, _ Side) (*Block, error) { return &Block{Bytes: make([]byte, size)}, nil }

// Free does nothing.
func (b *Block) Free() error { return nil }
