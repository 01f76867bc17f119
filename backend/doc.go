// Package backend compiles the graphs of package graph and runs them, with no host framework.
// [Compile] takes a graph, its outputs and [Options], and returns an [Executable], which many
// goroutines may run at once on [Buffer] values.
//
// # Running
//
// Each way to run also has a form that a context can stop.
//
//   - [Executable.Run] returns new buffers, whose memory [Buffer.Release] recycles. Once
//     warm, it allocates only the slice and each Buffer.
//   - [Executable.RunInto] writes to the caller's buffers, and allocates nothing.
//   - [Executable.RunDonating] may write outputs over inputs, which it releases. A Scatter,
//     a While, an If or elementwise work updates one in place, if its other readers can run
//     first and no other input shares its memory.
//   - [Executable.RunUpdating] takes outputs that may be inputs too, and allocates only the nil ones.
//
// # Weights
//
// Parameters are read afresh on every run. Constants are folded and packed once, and
// executables that use one graph.Literal share the packed copy.
//
// A frozen parameter is packed the first time that a buffer is given for it, and the copy
// stays with that buffer, beside the original. To change it, pass another buffer. Only the
// weights of products are ever kept: packed, converted, compressed or joined to others.
// No result of a run is.
package backend
