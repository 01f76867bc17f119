//go:build !amd64

package team

func pause() {}
