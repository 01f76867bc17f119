package memory

import "golang.org/x/sys/unix"

// useHugePages spares streaming kernels a TLB miss every 4 KiB. The range must
// hold only zeros: small pages that already back it are dropped, as they would
// otherwise stay. Both calls are advice, and refusal costs only speed.
func useHugePages(data []byte) {
	if unix.Madvise(data, unix.MADV_HUGEPAGE) == nil {
		_ = unix.Madvise(data, unix.MADV_DONTNEED)
	}
}
