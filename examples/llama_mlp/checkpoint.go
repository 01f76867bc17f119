package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/gomlx/compute/dtypes/bfloat16"
	"github.com/gomlx/compute/dtypes/float16"
	"github.com/gomlx/go-huggingface/hub"
	"github.com/gomlx/go-huggingface/models/safetensors"

	"github.com/kiln/kiln/internal/models/source"
)

// loadBlock reads one layer's block from a safetensors file, a folder of them, or the hub.
func loadBlock(name string, layer int) (b *block, err error) {
	defer source.Blame(name, &err)
	c, err := openCheckpoint(name)
	if err != nil {
		return nil, err
	}
	prefix := fmt.Sprintf("model.layers.%d.", layer)
	b = &block{}
	// A size of 0 is set by the first tensor that has it.
	for _, t := range []struct {
		name   string
		values *[]float32
		sizes  []*int
	}{
		{"post_attention_layernorm", &b.scale, []*int{&b.hidden}},
		{"mlp.gate_proj", &b.gate, []*int{&b.intermediate, &b.hidden}},
		{"mlp.up_proj", &b.up, []*int{&b.intermediate, &b.hidden}},
		{"mlp.down_proj", &b.down, []*int{&b.hidden, &b.intermediate}},
	} {
		name := prefix + t.name + ".weight"
		values, dims, err := c.read(name)
		if err != nil {
			return nil, fmt.Errorf("tensor %s: %w", name, err)
		}
		if !slices.EqualFunc(dims, t.sizes, func(n int, size *int) bool {
			if *size == 0 {
				*size = n
			}
			return n > 0 && n == *size
		}) {
			return nil, fmt.Errorf("tensor %s has the dimensions %v, which do not fit the block's other tensors", name, dims)
		}
		*t.values = transposed(values, dims[0])
	}
	return b, nil
}

type checkpoint struct {
	*safetensors.Model
	file string // if it is not a whole folder
}

func openCheckpoint(name string) (checkpoint, error) {
	if info, err := os.Stat(name); err == nil && !info.IsDir() {
		return checkpoint{safetensors.NewEmpty(hub.NewLocal(filepath.Dir(name))), filepath.Base(name)}, nil
	} else if filepath.Ext(name) == ".safetensors" && err != nil {
		return checkpoint{}, err
	}
	files, err := source.Open(name)
	if err != nil {
		return checkpoint{}, err
	}
	m, err := safetensors.New(files.Repo)
	if err != nil {
		return checkpoint{}, fmt.Errorf("a safetensors file is missing, cut short or damaged: %w", err)
	}
	return checkpoint{Model: m}, nil
}

// read returns a tensor of any type of float.
func (c checkpoint) read(name string) (values []float32, dims []int, err error) {
	if c.file == "" {
		if c.file, err = c.GetTensorFilename(name); err != nil {
			return nil, nil, errors.New("no file has it")
		}
	}
	reader, err := c.NewTensorReader(c.file)
	if err != nil {
		return nil, nil, fmt.Errorf("%s is missing, cut short or not safetensors: %w", c.file, err)
	}
	defer reader.Close()
	if reader.Header.Tensors[name] == nil {
		return nil, nil, fmt.Errorf("%s does not have it", c.file)
	}
	t, err := reader.ReadTensor(nil, name)
	if err != nil {
		return nil, nil, fmt.Errorf("%s is cut short or damaged: %w", c.file, err)
	}
	err = t.ConstFlatData(func(flat any) {
		switch flat := flat.(type) {
		case []float32:
			values = slices.Clone(flat)
		case []float16.Float16:
			values = widened(flat)
		case []bfloat16.BFloat16:
			values = widened(flat)
		}
	})
	if err == nil && len(values) != t.Size() {
		err = fmt.Errorf("its type is %v, and not f32, f16 or bf16", t.DType())
	}
	return values, t.Shape().Dimensions, err
}

func widened[T interface{ Float32() float32 }](narrow []T) []float32 {
	values := make([]float32, len(narrow))
	for i, x := range narrow {
		values[i] = x.Float32()
	}
	return values
}

// transposed turns a checkpoint's matrix, which has a row for each output.
func transposed(matrix []float32, rows int) []float32 {
	turned, columns := make([]float32, len(matrix)), len(matrix)/rows
	for i, x := range matrix {
		turned[i%columns*rows+i/columns] = x
	}
	return turned
}
