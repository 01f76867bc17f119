package main

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/gomlx/compute/dtypes/bfloat16"
	"github.com/gomlx/compute/dtypes/float16"

	"github.com/kiln/kiln/layouts"
)

type stored struct {
	name, dtype string
	dims        []int
}

const layerPrefix = "model.layers.1."

var (
	norm = stored{layerPrefix + "post_attention_layernorm.weight", "F32", []int{2}}
	gate = stored{layerPrefix + "mlp.gate_proj.weight", "BF16", []int{3, 2}}
	up   = stored{layerPrefix + "mlp.up_proj.weight", "F16", []int{3, 2}}
	down = stored{layerPrefix + "mlp.down_proj.weight", "F32", []int{2, 3}}
)

// fileOf returns a safetensors file, whose tensors count from 1.
func fileOf(tensors ...stored) []byte {
	header, data := map[string]any{"__metadata__": map[string]string{"format": "pt"}}, []byte{}
	for _, t := range tensors {
		start := len(data)
		for i := range layouts.Product(t.dims) {
			x := float32(i + 1)
			data, _ = binary.Append(data, binary.LittleEndian,
				map[string]any{"F32": x, "F16": float16.FromFloat32(x), "BF16": bfloat16.FromFloat32(x), "I8": int8(x)}[t.dtype])
		}
		header[t.name] = map[string]any{"dtype": t.dtype, "shape": t.dims, "data_offsets": []int{start, len(data)}}
	}
	text, _ := json.Marshal(header)
	return append(append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...), data...)
}

func TestLoadBlock(t *testing.T) {
	type files = map[string][]byte
	const single, indexName = "model.safetensors", "model.safetensors.index.json"
	whole := fileOf(norm, gate, up, down)
	index, _ := json.Marshal(map[string]any{"weight_map": map[string]string{
		norm.name: "a.safetensors", gate.name: "a.safetensors", up.name: "b.safetensors", down.name: "b.safetensors"}})
	for name, c := range map[string]struct {
		files      files
		path, want string
	}{
		"file":          {files{single: whole}, single, ""},
		"folder":        {files{single: whole}, "", ""},
		"shards":        {files{indexName: index, "a.safetensors": fileOf(norm, gate), "b.safetensors": fileOf(up, down)}, "", ""},
		"missing shard": {files{indexName: index, "a.safetensors": fileOf(norm, gate)}, "", "b.safetensors"},
		"short data":    {files{single: whole[:len(whole)-1]}, "", "down_proj.weight: model.safetensors is cut short"},
		"short header":  {files{single: whole[:20]}, single, "model.safetensors is missing, cut short"},
		"empty":         {files{single: nil}, "", single},
		"no tensor":     {files{single: fileOf(norm, gate, down)}, single, "up_proj.weight: model.safetensors does not have it"},
		"no file":       {nil, single, "no such file"},
		"integers":      {files{single: fileOf(norm, stored{gate.name, "I8", gate.dims}, up, down)}, "", "gate_proj.weight: its type is Int8"},
		"other shape":   {files{single: fileOf(norm, gate, up, stored{down.name, "F32", up.dims})}, "", "down_proj.weight has the dimensions [3 2]"},
	} {
		t.Run(name, func(t *testing.T) {
			folder := t.TempDir()
			for file, data := range c.files {
				if err := os.WriteFile(filepath.Join(folder, file), data, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			b, err := loadBlock(filepath.Join(folder, c.path), 1)
			if c.want != "" {
				if err == nil || !strings.Contains(err.Error(), c.want) {
					t.Fatalf("got the error %v, want one with %q", err, c.want)
				}
				return
			}
			turned := []float32{1, 3, 5, 2, 4, 6}
			if want := (&block{2, 3, []float32{1, 2}, turned, turned, []float32{1, 4, 2, 5, 3, 6}}); !reflect.DeepEqual(b, want) {
				t.Errorf("got %v and %v, want %v", b, err, want)
			}
		})
	}
}
