//go:build pins

// Package standins imports what the suites need, so that go.mod and go.sum pin it.
package standins

import (
	_ "github.com/gomlx/gomlx/ml/layers/bspline"
	_ "github.com/gomlx/gomlx/support/testutil"
	_ "github.com/gomlx/onnx-gomlx/onnx/parser"
	_ "github.com/stretchr/testify/require"
	_ "gorgonia.org/dawson"

	_ "github.com/kiln/kiln/adapters/gorgonia"
)
