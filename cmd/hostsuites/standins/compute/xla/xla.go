// Package xla stands in for the one that GoMLX's tests ask to download XLA.
package xla

// AutoInstall installs nothing.
func AutoInstall() error { return nil }
