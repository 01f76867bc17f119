// Package sparse builds products of a sparse matrix, in [CSR] or [COO] form, and a
// dense one. It suits a matrix that is almost all zeros, such as a graph's. kiln
// finds the zeros of pruned weights by itself.
//
// Each part of a matrix may be a constant, a parameter or a computed node. Values
// have the dense operand's type. Entries need no order, and those in one place add
// up. A CSR matrix may have spare entries after its last offset, so that one
// executable serves any number up to that. Only stored entries are multiplied, so an
// infinity in the dense operand reaches only the rows that use it. No tensor is made
// for the products: they fuse into a graph.ReduceSegments.
//
// Each row is summed in the order of its entries. A very long one is cut into pieces, which
// threads share, at places that only the offsets decide. So the result does not depend on the threads.
// For that, COO is sorted by row: once if it is constant, and otherwise on each run.
// The exception is COO that may change, with under 16 bytes in a row of the dense
// operand. That is a plain scatter, whose rounding depends on the number of threads.
//
// As in package graph, nothing panics. Constant indices are checked as the graph is
// built, and others on each run, which then returns the error. It names the first bad
// entry or row.
//
// To time it beside SciPy and PyTorch:
//
//	go test ./graphcompiler/sparse -run '^$' -bench MatMul -benchtime 50x
//	python bench/peers/sparse_products.py
package sparse
