//go:build !unix

package memory

import "errors"

// Spill needs Unix.
func Spill([]byte) (mapped []byte, unmap func(), err error) { return nil, nil, errors.ErrUnsupported }

// Evict has nothing to do.
func Evict([]byte) {}

// Map needs Unix.
func Map(int) (data []byte, unmap func(), err error) { return nil, nil, errors.ErrUnsupported }
