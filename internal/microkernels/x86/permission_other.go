//go:build !linux || !amd64

package x86

func mayUseTiles() bool { return false }
