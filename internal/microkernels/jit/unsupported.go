//go:build !((amd64 || arm64) && (unix || windows) && !ios)

// Package jit makes machine code executable and calls it.
package jit

import (
	"errors"
	"runtime"

	"github.com/kiln/kiln/internal/microkernels/target"
)

// Check returns why this process cannot run generated code.
func Check() error {
	return errors.New("no code is generated for " + runtime.GOOS + "/" + runtime.GOARCH)
}

// Load fails on this platform.
func Load(_, _ []byte, _ int) (target.Kernel, error) { return nil, Check() }
