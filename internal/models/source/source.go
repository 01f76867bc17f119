// Package source finds a model's files, in a folder or on the Hugging Face hub.
package source

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gomlx/go-huggingface/hub"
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

// Blame puts a model's name in the error of the function that defers it.
// Some damaged files make the parsers panic, which becomes an error too.
func Blame(name string, err *error) {
	if fault := recover(); fault != nil {
		*err = fmt.Errorf("a file is damaged: %v", fault)
	}
	if *err != nil {
		cause, _, _ := strings.Cut((*err).Error(), "\n") // GoMLX may add a stack
		*err = fmt.Errorf("model %q: %s", name, cause)
	}
}

// Path returns where a large file lies, once it has been downloaded.
func (m Model) Path(file string) (string, error) {
	path, err := m.DownloadFile(file)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(path); err == nil && info.Size() < 1024 {
		if text, _ := os.ReadFile(path); bytes.HasPrefix(text, []byte("version https://git-lfs")) {
			return "", fmt.Errorf("%s is a pointer of Git LFS; run git lfs pull", file)
		}
	}
	return path, nil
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
