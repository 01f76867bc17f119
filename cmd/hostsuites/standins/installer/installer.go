// Package installer stands in for the one that GoMLX's tests ask about GPUs.
package installer

// HasNvidiaGPU says that there is none.
func HasNvidiaGPU() bool { return false }
