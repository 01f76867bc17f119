// Package nn builds composite operations from the primitives of package graph:
// activations, norms, dense layers, attention, convolution, pooling, their gradients,
// and random numbers. Its functions take nodes and return nodes, so the compiler
// fuses a composite as it would the same formula written by hand.
//
// As in package graph, nothing panics: a bad call returns a failed node.
package nn
