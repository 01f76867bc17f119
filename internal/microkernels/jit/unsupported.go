//go:build !(amd64 && unix)

// Package jit makes machine code executable and calls it.
package jit

import (
	"errors"

	"github.com/kiln/kiln/internal/microkernels/target"
)

// Supported reports whether this platform can run generated code.
const Supported = false

// Load fails on this platform.
func Load(_, _ []byte, _ int) (target.Kernel, error) { return nil, errors.ErrUnsupported }
