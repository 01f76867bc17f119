package memory

import "golang.org/x/sys/unix"

// useHugePages spares streaming kernels a TLB miss every 4 KiB. The whole block
// must hold only zeros: small pages that already back it are dropped, as they would
// otherwise stay, in its unused margins too. Both calls are advice, and refusal costs only speed.
func useHugePages(data, whole []byte) {
	_ = unix.Madvise(data, unix.MADV_HUGEPAGE)
	page := unix.Getpagesize()
	_ = unix.Madvise(aligned(whole, len(whole)&^(page-1)-page, page), unix.MADV_DONTNEED)
}
