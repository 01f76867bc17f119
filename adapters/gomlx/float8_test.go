package gomlx_test

import (
	"strings"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/gomlx/core/graph"
)

func TestFloat8InsideAGraph(t *testing.T) {
	b := must(compute.NewWithConfig("kiln"))
	for dtype, want := range map[dtypes.DType][]any{
		dtypes.F8E4M3FN: {[]uint8{0x39, 0xfe, 0x01}, []float32{1.125, -448, 0x1p-9}},
		dtypes.F8E5M2:   {[]uint8{0x3c, 0xdf, 0x18}, []float32{1, -448, 0x1p-9}},
	} {
		encode := graph.MustNewExec(b, func(x *node) *node { return graph.Bitcast(graph.ConvertDType(x, dtype), dtypes.Uint8) })
		decode := graph.MustNewExec(b, func(x *node) *node { return graph.ConvertDType(graph.Bitcast(x, dtype), dtypes.Float32) })
		codes := encode.MustCall([]float32{1.1, -450, 0.002})[0]
		wantEqual(t, []any{codes.Value(), decode.MustCall(codes)[0].Value()}, want)

		f := b.Builder("returns").Main()
		err := f.Return([]compute.Value{must(f.ConvertDType(must(f.Constant([]float32{1}, 1)), dtype))}, nil)
		if err == nil || !strings.Contains(err.Error(), "no tensors of") {
			t.Errorf("returning %v gave %v", dtype, err)
		}
	}
}
