package x86

import "golang.org/x/sys/unix"

// mayUseTiles asks Linux to let all of the process's threads use the tile registers.
// It refuses before version 5.16, and if a thread's signal stack could not hold them.
func mayUseTiles() bool {
	const requestPermission, tileData = 0x1023, 18
	_, _, err := unix.Syscall(unix.SYS_ARCH_PRCTL, requestPermission, tileData, 0)
	return err == 0
}
