// Package brgemm generates batch-reduce matrix products for plain Go slices:
//
//	C = epilogue(A₀×B₀ + A₁×B₁ + …)
//
// It is the building block of blocked matrix products, convolutions and attention,
// for those who write the outer loops themselves. [New] generates machine code for
// fixed sizes, with the register tiles and dot instructions that kiln's compiler uses.
// [Kernel.Pack] puts each B in the layout that the code reads, and [Kernel.Run] multiplies.
//
//   - Run and Pack check every slice and offset first, and return an error that names
//     the one that does not fit. They work on the calling goroutine, and allocate nothing
//     once warm. Many goroutines may share a kernel and its packed Bs.
//   - The epilogue works in float32. An int32 C with no epilogue takes the sums as they are.
//     What docs/precision.md says of dot instructions applies.
//   - A is read where it lies if the CPU multiplies its type, and K, LDA and its offsets
//     are multiples of 4 bytes. Otherwise each call copies it, a few rows at a time.
//   - Nothing is blocked for the caches: keep a call's Bs within L2.
package brgemm
