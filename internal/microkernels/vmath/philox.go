package vmath

import "github.com/kiln/kiln/internal/microkernels/ir"

// Philox returns the four words of Philox-4x32-10 in each even lane, for the counter that lies
// so many blocks after the state's. That is a key and a counter in U32s, lowest first.
func Philox(b *ir.Builder, state []ir.Value, blocks ir.Value) [4]ir.Value {
	word := func(bits uint64) ir.Value { return b.Bits(ir.U32, bits) }
	var c [4]ir.Value
	for i, part := range state[2:] {
		c[i] = b.Add(part, blocks)
		blocks = b.Select(b.Less(c[i], part), word(1), word(0))
	}
	k0, k1, first, second := state[0], state[1], word(0xD2511F53), word(0xCD9E8D57)
	for range 10 {
		low0, low2 := b.Binary(ir.MulPairs, c[0], first), b.Binary(ir.MulPairs, c[2], second)
		c = [4]ir.Value{b.Xor(b.Swap(low2, 1), b.Xor(c[1], k0)), low2, b.Xor(b.Swap(low0, 1), b.Xor(c[3], k1)), low0}
		k0, k1 = b.Add(k0, word(0x9E3779B9)), b.Add(k1, word(0xBB67AE85))
	}
	return c
}
