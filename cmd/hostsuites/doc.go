// Command hostsuites runs the tests of GoMLX, onnx-gomlx and Gorgonia on kiln, unchanged,
// from the module cache. Run it from the repository. It needs a C compiler, because one of
// onnx-gomlx's test files uses cgo. Only the go command uses the network, to fetch modules.
//
//	go run ./cmd/hostsuites                                   # everything, as CI does
//	go run ./cmd/hostsuites -v -run TestFFT gomlx/core/graph  # some tests, with each case's time
//	go run ./cmd/hostsuites gorgonia.org/gorgonia             # Gorgonia's main package
//	go run ./cmd/hostsuites -go                               # the Go backend, to compare
//
// A case is a test that has no subtests. The command fails if a case fails, if one skips
// itself and is not listed, or if fewer pass than are pinned. The pins and the lists are
// in suites.go and gorgonia.go.
//
// # How the tests reach kiln
//
// They run in the module standins, whose go.mod and go.sum pin their versions. Run
// "go mod tidy" there after changing kiln's own requirements.
//
//   - GoMLX's tests install XLA whatever the environment says. The module has the path of
//     go-xla, and stands in for three of its packages, which register kiln and install nothing.
//   - Many tests call gobackend.New. They are built against a temporary copy of compute from
//     which the Go backend is deleted, with a package that returns kiln in its place. So no
//     case can pass on the Go backend by mistake.
//   - In a temporary copy of Gorgonia, NewTapeMachine returns a machine that has no program
//     and passes each call to kiln. It prints a line, by which the tests that build one are
//     counted. The other tests run too, with -short.
package main
