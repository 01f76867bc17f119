//go:build !unix

package memory

import "errors"

func mapFile([]byte) (mapped []byte, unmap func(), err error) { return nil, nil, errors.ErrUnsupported }

func mapZeros(int) (data []byte, unmap func(), err error) { return nil, nil, errors.ErrUnsupported }

func probe(int) error { return nil }

// Evict has nothing to do.
func Evict([]byte) {}
