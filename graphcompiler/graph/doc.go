// Package graph is kiln's first representation: tensor programs with static
// shapes, made of a few kinds of node. Build one from a [Graph]'s parameters and
// constants with this package's functions, and hand it to backend.Compile.
//
//   - [Apply], [Convert], [Bitcast] and [Select] compute on each element. Operands broadcast as in NumPy.
//   - [Reshape], [Transpose], [Broadcast], [Slice], [Reverse], [Concat], [Pad] and any affine [View] rearrange.
//   - [Reduce], [ReduceSegments], [Scan], [Dot] and [MatMul] fold an axis.
//   - [TakeRows], [Gather] and [Scatter] index by data.
//   - [If] and [While] run functions from [NewFunction], and [Graph.Call] inlines one. A function
//     has a graph of its own, so it takes whatever it needs from outside as further operands.
//   - [Graph.Invoke] calls Go, and [Barrier] stops fusion.
//
// The packages beside this one build larger operations from these, and kiln fuses
// them as it would the same formula written by hand.
//
// No builder panics or returns an error. A bad call returns a node whose Err names
// the op, the shapes and the cause. Anything built on that node carries the same
// error, backend.Compile returns it, and the rest of the graph stays usable.
package graph
