package target

import "golang.org/x/sys/unix"

// systemCaches describes the fastest kind of core.
func systemCaches() (l1, l2 int) {
	ask := func(name string) int {
		n, _ := unix.SysctlUint32("hw.perflevel0." + name)
		return int(n)
	}
	return ask("l1dcachesize"), ask("l2cachesize") / max(ask("cpusperl2"), 1)
}
