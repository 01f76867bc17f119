// Package source finds a model's files, in a folder or on the Hugging Face hub.
package source

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gomlx/go-huggingface/hub"
	"github.com/gomlx/go-huggingface/tokenizers"
)

// Model is the files of one model.
type Model struct{ *hub.Repo }

// Open takes a folder, or else a name on the hub, such as "Xenova/all-MiniLM-L6-v2".
func Open(name string) (Model, error) {
	repo := hub.New(name).WithProgressBar(false)
	switch info, err := os.Stat(name); {
	case err == nil && info.IsDir():
		repo = hub.NewLocal(name)
	case err == nil:
		return Model{}, fmt.Errorf("%s is a file; give the folder that holds the model and its tokenizer", name)
	case name == "" || filepath.IsAbs(name) || strings.HasPrefix(name, ".") || strings.Count(name, "/") > 1:
		return Model{}, fmt.Errorf("there is no folder %q", name)
	}
	if err := repo.DownloadInfo(false); err != nil {
		return Model{}, fmt.Errorf("it is not a folder, and the hub did not give it: %w", err)
	}
	return Model{repo}, nil
}

// ReadJSON decodes one of the files.
func (m Model) ReadJSON(file string, into any) error {
	text, err := m.ReadFile(file)
	if err == nil {
		text, err = decode(text)
	}
	if err == nil {
		err = json.Unmarshal(text, into)
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", file, err)
	}
	return nil
}

// Tokenizer loads the model's tokenizer.
func (m Model) Tokenizer() (tokenizers.Tokenizer, error) {
	tokenizer, err := tokenizers.New(m.Repo)
	if err != nil {
		return nil, fmt.Errorf("reading tokenizer.json and tokenizer_config.json: %w", err)
	}
	return tokenizer, nil
}
