//go:build amd64 || arm64

package team

// pause leaves the core to its other hardware thread for a moment.
func pause()
