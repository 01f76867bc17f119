package main

import "strings"

// suite is one run of go test, and the number of its cases that pass on kiln.
type suite struct {
	name      string
	packages  []string
	run, skip string   // patterns of tests
	flags     []string // for the tests
	backend   string   // the value of GOMLX_BACKEND
	env       []string
	mark      string // if set, the tests that print it count in place of the cases
	passes    int
}

var suites = []suite{
	{name: "GoMLX", packages: []string{"gomlx/core/...", "gomlx/ml/..."}, skip: skipped, backend: "kiln", passes: 1125},
	{name: "GoMLX across backends", packages: []string{"gomlx/core/graph", "gomlx/ml/model"}, run: anyOf(acrossBackends...), passes: 38},
	{name: "GoMLX's dot types", packages: []string{"gomlx/core/graph"}, run: "TestDotGeneralDTypes", flags: []string{"-dot_general_dtypes"}, backend: "kiln", passes: 1},
	{name: "onnx-gomlx", packages: []string{"onnx-gomlx/internal/onnxgomlx/..."}, skip: skipped, backend: "kiln", passes: 420},
	gorgoniaSuite,
}

var skipped = anyOf(append(leftOut, acrossBackends...)...)

// These tests want the backends "go" and "xla:cpu", which GoMLX opens only if
// GOMLX_BACKEND is empty. kiln answers to both names.
var acrossBackends = []string{
	"TestRNGBitGeneratorFallbackExact",
	"TestRNGBitGeneratorAlgorithmsAndFallback",
	"TestStorePerAlgorithmRNGState",
}

// These tests are not run.
var leftOut = []string{
	// It runs on ONNX Runtime, which it would download.
	"TestONNXBackendCrossCheck",
	// It takes the gradient of |x| where x is rounding noise, and expects the noise of XLA's FFT.
	"TestGradientFFT",
	// GoMLX fills a new Uint4 variable with Uint8 zeros. It fails on the Go backend too.
	"TestEmbeddingPackedUint8Fallback",
	// It expects the Go backend's refusal to use a donated weight in two layouts. kiln runs both.
	"TestExecDonateStore/IncompatibleSubgraphAcrossCompilationsError",
}

// These cases may skip themselves.
var maySkip = []string{
	// They need several devices.
	"TestPortable",
	"TestCollective/kiln",
	"TestAutoSharding",
	"TestFunction/NewFunctionWithSharding",
	"TestTensor",
	"TestDistributedAccumulator/kiln",
	// GoMLX skips them on every backend, for a bug in XLA.
	"TestBitcastSubByteDTypes/kiln/Int2-AsConst",
	"TestBitcastSubByteDTypes/kiln/Int4-AsConst",
	"TestBitcastSubByteDTypes/kiln/Uint2-AsConst",
	"TestBitcastSubByteDTypes/kiln/Uint4-AsConst",
	"TestBitcastSubByteDTypes/kiln/Generic-AsConst",
	// It waits for a flag, which it gets in a suite of its own.
	"TestDotGeneralDTypes",
	// They only measure, and only when a flag asks.
	"TestFusionThroughput",
	"TestFusionMemoryProbe",
	// Gorgonia skips it on every machine.
	"TestSumOpGrad",
}

// anyOf returns the pattern that go test matches with just these tests.
func anyOf(tests ...string) string {
	return "^" + strings.ReplaceAll(strings.Join(tests, "$|^"), "/", "$/^") + "$"
}
