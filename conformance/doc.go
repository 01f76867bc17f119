// Package conformance checks kiln from outside. Each case describes a computation
// once, and gets both a graph and its value by plain reference maths that shares no
// code with kiln. Running it on an instruction set gives nil, or what went wrong.
// The command "kiln conformance" runs them all, and a program's own tests may too.
//
// # What a case goes through
//
//   - It is compiled fused and unfused, with one thread and with all, and with operands as
//     parameters, frozen parameters and constants.
//   - Inputs and outputs end at a guard page in one run, and start at one in the next.
//   - Arenas, scratch memory and outputs are filled with NaN bytes first, which shows a
//     read before a write, and an element that is never written.
//   - It runs with all inputs donated, and with some.
//   - Every run must give the same bits, and leave the inputs that it does not own unchanged.
//
// # What counts as right
//
// Integers, bools, moves and conversions are exact. For a float, the reference works out
// an interval that holds every right answer, so no case has a tolerance of its own. It allows:
//
//   - for arithmetic, sqrt and rem, one rounding to nearest; a product may reach a sum unrounded
//   - for exp, tanh and the other maths functions, 4 ulp
//   - for sums and products in reductions, scans, scatters and dots, the rounding of any
//     order; long ones use whole numbers, for which that is none
//   - for floats of 16 and 8 bits, f32 arithmetic, with or without rounding where
//     docs/precision.md leaves that open
//   - for complex div, abs and maths functions, 8 ulp of the result's modulus; for pow,
//     times 1 + |y log x|
//
// Where rounding decides too much, as in a comparison of two overlapping intervals, any
// answer is accepted. So it is for complex functions whose operand or result is not
// finite. A test bounds the share of such elements in each fixed case.
//
// # Random graphs
//
// A seed grows a graph of up to 16 steps, from every primitive and type, with odd shapes
// and special values. Loops and branches have random bodies of their own. One seed in
// four grows a model instead: dense layers with weights in any format, their gradients,
// norms, masked attention with caches, convolutions and steps over a graph's edges. Those
// are also compiled with the options "weights" and "math", where they must keep to their
// buffers and repeat their bits, but are not compared with the reference. A seed gives
// the same graph only within one version of kiln.
//
// A failing graph is shrunk: steps and outputs are dropped, values are replaced by inputs
// with the same data, and sizes are halved, for as long as it still fails.
//
// These are long searches. The second deals graphs out among the host's targets,
// simulated ones and those with tiny caches, planned for 1 to 48 threads. With
// -soak-cost 32768 it leaves out the largest two in five, and is five times as fast.
//
//	go run ./cmd/kiln conformance -run random -seed 1000 -graphs 100000
//	go test ./conformance -v -timeout 0 -run Soak -soak 1h -soak-seed 5000000
//
// The reference bounds additions in their written order, and each output of a convolution
// by its own window. So it rarely refuses, by an ulp or so, a sum of shallow dots that kiln has
// regrouped, or Winograd's result for a window that is mostly padding.
//
// # This package's tests
//
// They run every fixed case and 250 random graphs with [Quick] effort, on the best target
// for each vector width, and the family "words", for dot instructions, on all. They also
// run one variant of the smaller cases on simulated AVX2 and AVX-512 (a quarter of them
// where the CPU has that set), and products and random graphs on machines with tiny
// caches. They fail if an op or a kind of node has no case for a type that it takes.
//
// To add a case, call s.add in its family's file. Its values build the graph and the
// reference's answer together.
package conformance
