package gomlx_test

import (
	"math/rand/v2"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute-onnx/support/protos"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/gomlx/gomlx/ml/model"
	"github.com/gomlx/onnx-gomlx/onnx/parser"
	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/adapters/gomlx"
	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/layouts"
)

// onnxModel is an ONNX graph in the making. Its input is "x", and its last node gives the output.
type onnxModel struct {
	protos.GraphProto
	*rand.Rand
}

type onnxElement interface{ float32 | int8 | uint8 | int32 }

func onnxType[T onnxElement]() int32 {
	return int32(map[any]protos.TensorProto_DataType{float32(0): protos.TensorProto_FLOAT, int8(0): protos.TensorProto_INT8,
		uint8(0): protos.TensorProto_UINT8, int32(0): protos.TensorProto_INT32}[T(0)])
}

func (m *onnxModel) newName() string { return string(rune('A'+len(m.Node)+len(m.Initializer))) + "_" }

func initializer[T onnxElement](m *onnxModel, values []T, dims ...int) string {
	t := &protos.TensorProto{Name: m.newName(), DataType: onnxType[T](), RawData: layouts.Bytes(values)}
	for _, n := range dims {
		t.Dims = append(t.Dims, int64(n))
	}
	m.Initializer = append(m.Initializer, t)
	return t.Name
}

func onnxScalar[T onnxElement](m *onnxModel, value T) string { return initializer(m, []T{value}) }

func (m *onnxModel) node(op string, attributes map[string]int, inputs ...string) string {
	n := &protos.NodeProto{Name: m.newName(), OpType: op, Input: inputs, Output: []string{m.newName()}}
	for name, value := range attributes {
		n.Attribute = append(n.Attribute, &protos.AttributeProto{Name: name, Type: protos.AttributeProto_INT, I: int64(value)})
	}
	m.Node = append(m.Node, n)
	return n.Output[0]
}

// drawn returns values from least up to, and with, most.
func drawn[T onnxElement](m *onnxModel, count int, least, most float64) []T {
	values := make([]T, count)
	for i := range values {
		values[i] = T(least + m.Float64()*(most-least))
		if any(values[i]) != any(float32(values[i])) {
			values[i] = T(int(least) + m.IntN(int(most-least)+1))
		}
	}
	return values
}

// watched is a backend that keeps the statistics of its last compilation.
type watched struct {
	compute.Backend
	stats backend.Stats
}

type watchedBuilder struct {
	compute.Builder
	owner *watched
}

func (w *watched) Builder(name string) compute.Builder {
	return watchedBuilder{w.Backend.Builder(name), w}
}

func (b watchedBuilder) Compile() (compute.Executable, error) {
	e, err := b.Builder.Compile()
	if err == nil {
		b.owner.stats = gomlx.Stats(e)
	}
	return e, err
}

// runONNX writes a model out, and has onnx-gomlx read it and run it.
func runONNX[In, Out onnxElement](t *testing.T, m *onnxModel, config string, constants bool, x []In, dims ...int) ([]Out, backend.Stats) {
	t.Helper()
	declared := func(name string, element int32, dims ...int) []*protos.ValueInfoProto {
		shape := &protos.TensorShapeProto{}
		for _, n := range dims {
			shape.Dim = append(shape.Dim, &protos.TensorShapeProto_Dimension{Value: &protos.TensorShapeProto_Dimension_DimValue{DimValue: int64(n)}})
		}
		return []*protos.ValueInfoProto{{Name: name, Type: &protos.TypeProto{
			Value: &protos.TypeProto_TensorType{TensorType: &protos.TypeProto_Tensor{ElemType: element, Shape: shape}}}}}
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	m.Input, m.Output = declared("x", onnxType[In](), dims...), declared(m.Node[len(m.Node)-1].Output[0], onnxType[Out]())
	file, err := proto.Marshal(&protos.ModelProto{IrVersion: 10, Graph: &m.GraphProto, OpsetImport: []*protos.OperatorSetIdProto{{Version: 21}}})
	check(err)
	network, err := parser.Parse(file)
	check(err)
	store := model.NewStore().WithVariableAsConst(constants)
	check(network.VariablesToScope(store.RootScope()))
	kiln, err := gomlx.New(config)
	check(err)
	device := &watched{Backend: kiln}
	exec, err := model.NewExec(device, store, func(scope *model.Scope, x *graph.Node) *graph.Node {
		return network.CallGraph(scope, x.Graph(), map[string]*graph.Node{"x": x})[0]
	})
	check(err)
	y, err := exec.Call1(tensors.FromFlatDataAndDimensions(x, dims...))
	check(err)
	return tensors.MustCopyFlatData[Out](y), device.stats
}
