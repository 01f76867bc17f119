//go:build !linux

package memory

func useHugePages(_, _ []byte) {}
