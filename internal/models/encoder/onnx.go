package encoder

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"unsafe"

	"github.com/edsrzf/mmap-go"
	"github.com/gomlx/compute"
	"github.com/gomlx/compute-onnx/support/protos"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/gomlx/gomlx/ml/model"
	"github.com/gomlx/onnx-gomlx/onnx"
	"github.com/gomlx/onnx-gomlx/onnx/parser"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/kiln/kiln/internal/models/source"
)

// File returns the path of a model's ONNX file. If none is named, it looks for the usual ones.
func File(files source.Model, name string) (string, error) {
	if name == "" {
		usual := []string{"onnx/model.onnx", "model.onnx"}
		i := slices.IndexFunc(usual, files.HasFile)
		if i < 0 {
			return "", errors.New("it has neither onnx/model.onnx nor model.onnx")
		}
		name = usual[i]
	}
	for _, weights := range []string{name + "_data", name + ".data"} {
		if files.HasFile(weights) {
			if _, err := files.Path(weights); err != nil {
				return "", err
			}
		}
	}
	return files.Path(name)
}

// readNetwork is parser.ParseFile and VariablesToScope, which hold up to four copies of
// the weights. This reads them straight into the backend's memory.
func readNetwork(backend compute.Backend, path string, store *model.Store) (network onnx.Model, err error) {
	outline, err := withoutWeights(path)
	if err == nil {
		network, err = parser.Parse(outline)
	}
	later := unread{}
	if err == nil {
		err = network.WithExternalDataReader(later).VariablesToScope(store.RootScope())
		network.WithExternalDataReader(nil).WithBaseDir(filepath.Dir(path))
	}
	for v := range store.IterVariables() {
		if err == nil {
			err = later.read(backend, filepath.Dir(path), v)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s is cut short, or is not ONNX: %w", filepath.Base(path), err)
	}
	return network, nil
}

// unread notes where each external tensor lies, by the address of memory that it leaves untouched.
type unread map[*byte]onnx.ExternalDataInfo

func (u unread) ReadInto(info onnx.ExternalDataInfo, data []byte) error {
	u[&data[0]] = info
	return nil
}

func (u unread) Close() error { return nil }

// read gives a variable its value, if that is unread.
func (u unread) read(backend compute.Backend, folder string, v *model.Variable) error {
	var first *byte
	if err := v.MustValue().ConstBytes(func(data []byte) { first = unsafe.SliceData(data) }); err != nil {
		return err
	}
	info, found := u[first]
	if !found {
		return nil
	}
	delete(u, first)
	file, err := os.Open(filepath.Join(folder, info.Location))
	if err != nil {
		return err
	}
	defer file.Close()
	value, err := tensors.FromShapeForBackend(backend, 0, v.Shape())
	if err != nil {
		return err
	}
	var failure error
	err = value.MutableBytes(func(data []byte) { _, failure = file.ReadAt(data, info.Offset) })
	if err = errors.Join(err, failure); err != nil {
		return fmt.Errorf("reading %s from %s: %w", v.Name(), info.Location, err)
	}
	return v.SetValue(value)
}

// withoutWeights returns a model in which each large tensor is external data, namely
// its place in this same file. The parser would keep a copy of those for ever.
func withoutWeights(path string) ([]byte, error) {
	const modelGraph, graphInitializer, tensorData, large = 7, 5, 9, 1 << 14 // fields of onnx.proto
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	whole, err := mmap.Map(file, mmap.RDONLY, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = whole.Unmap() }()
	return edit(whole, []protowire.Number{modelGraph, graphInitializer, tensorData}, func(field, data []byte) ([]byte, error) {
		if len(data) < large {
			return field, nil
		}
		return proto.Marshal(&protos.TensorProto{DataLocation: protos.TensorProto_EXTERNAL, ExternalData: []*protos.StringStringEntryProto{
			{Key: "location", Value: filepath.Base(path)},
			{Key: "offset", Value: strconv.Itoa(cap(whole) - cap(data))},
			{Key: "length", Value: strconv.Itoa(len(data))},
		}})
	})
}

// edit copies a protocol buffer, with other fields in the place of each that a path leads to.
func edit(message []byte, path []protowire.Number, replace func(field, data []byte) ([]byte, error)) (edited []byte, err error) {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil, protowire.ParseError(size)
		}
		field := message[:size]
		if message = message[size:]; number == path[0] && kind == protowire.BytesType {
			data, _ := protowire.ConsumeBytes(field[protowire.SizeTag(number):])
			if len(path) == 1 {
				field, err = replace(field, data)
			} else if data, err = edit(data, path[1:], replace); err == nil {
				field = protowire.AppendBytes(protowire.AppendTag(nil, number, kind), data)
			}
			if err != nil {
				return nil, err
			}
		}
		edited = append(edited, field...)
	}
	return edited, nil
}
