//go:build !linux && !darwin && !windows

package target

func systemCaches() (l1, l2 int) { return 0, 0 }
