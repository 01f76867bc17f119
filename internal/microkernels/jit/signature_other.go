//go:build (amd64 || arm64) && (unix || windows) && !darwin

package jit

func checkSignature() error { return nil }
