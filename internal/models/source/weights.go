package source

import (
	"errors"
	"fmt"
	"path"

	"github.com/gomlx/compute"
	"github.com/gomlx/go-huggingface/models/safetensors"
	"github.com/gomlx/gomlx/ml/model"
)

// Weights reads model.safetensors, or the shards that take its place, straight into the backend's memory.
func (m Model) Weights(backend compute.Backend) (*model.Store, error) {
	store, checkpoint := model.NewStore(), safetensors.NewEmpty(m.Repo).WithMMap(false)
	for file, err := range m.IterFileNames() {
		if isWeights, _ := path.Match("model*.safetensors", file); err == nil && isWeights {
			if _, err = m.Path(file); err == nil {
				err = readShard(backend, checkpoint, file, store)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	if store.NumVariables() == 0 {
		return nil, errors.New("it has no model.safetensors")
	}
	return store, nil
}

func readShard(backend compute.Backend, checkpoint *safetensors.Model, file string, store *model.Store) error {
	reader, err := checkpoint.NewTensorReader(file)
	if err != nil {
		return fmt.Errorf("%s is cut short or damaged: %w", file, err)
	}
	defer reader.Close()
	for name := range reader.Header.Tensors {
		t, err := reader.ReadTensor(backend, name)
		if err != nil {
			return fmt.Errorf("%s is cut short or damaged: %w", file, err)
		}
		store.RootScope().VariableWithValue(name, t)
	}
	return nil
}
