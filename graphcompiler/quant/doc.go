// Package quant builds operations on quantised matrices from the primitives of
// package graph. A [Matrix] is codes with scales and zero points, or blocks in a
// layouts.BlockFormat.
//
//   - [BFloat16], [Int8Columns] and [Int4Columns] compress weights, as the option "weights" does.
//   - [Int8Rows] quantises activations with dynamic scales.
//   - [Quantize] takes given scales and zero points, such as SmoothQuant's for each channel.
//   - [Dot], [DotRounded] and [DotQuantized] multiply those, and decode them as they go.
//   - [RoundStochastically] and [QuantizeStochastically] keep the mean, so that small
//     updates to narrow weights are not lost.
//
// Softmax or a norm fuses with a quantisation that follows it, so no Float32 tensor is
// written between them.
//
// As in package graph, nothing panics. Scales or zero points of the wrong count, a
// group size that does not fit, and a truncated block each give a failed node.
package quant
