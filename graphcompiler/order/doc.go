// Package order sorts tensors and finds their top elements. Like package nn, it
// only adds nodes to a graph, and a bad call returns nodes that carry the error.
// Equal elements always keep their order. For each line of n elements:
//
//   - [SortBy] takes O(n) time. The graph turns elements into integer keys, and a
//     routine in Go orders them by a radix sort.
//   - [Sort] does the same if its comparator has the form key(a) < key(b). For any
//     other it is a bitonic network in a While, which takes O(n log² n).
//   - [TopK] takes O(n). Vector code finds the best key of each block, and only the
//     k best blocks are searched.
package order
