package recorded_test

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/models/encoder"
	"github.com/kiln/kiln/internal/models/llama"
	"github.com/kiln/kiln/internal/models/recorded"
)

// use loads a model of some kind, and runs it.
func use(kind, name string) error {
	if kind != "llama" {
		model, err := encoder.Load(kiln(""), name, "")
		if err == nil {
			_, err = model.Embed([]string{"Berlin"})
		}
		return err
	}
	model, err := llama.Load(kiln(""), name)
	if err == nil {
		_, err = must(model.NewSequence(1)).Next(1)
	}
	return err
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "\n") {
			t.Errorf("the error should be one line that says %q, and is: %v", part, err)
		}
	}
}

func TestAMissingModelIsNamed(t *testing.T) {
	hub := httptest.NewServer(http.NotFoundHandler())
	defer hub.Close()
	t.Setenv("HF_ENDPOINT", hub.URL)
	t.Setenv("HF_TOKEN", "")
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	for _, kind := range []string{"llama", "encoder"} {
		wantError(t, use(kind, "nobody/nothing"), `"nobody/nothing"`, "not a folder")
		wantError(t, use(kind, "./nothing"), `no folder "./nothing"`)
		wantError(t, use(kind, recorded.Path("tiny.json")), "tiny.json is a file")
	}
	wantError(t, use("encoder", recorded.Path("llama")), "neither onnx/model.onnx nor model.onnx")
	wantError(t, use("encoder", recorded.Path("reranker")), "reranker", "not a state for each token")
	wantError(t, use("llama", recorded.Path("encoder")), `architecture, "bert"`)
}

func TestADamagedFileIsNamed(t *testing.T) {
	type change func([]byte) []byte
	keep := func(share float64) change { return func(b []byte) []byte { return b[:int(share*float64(len(b)))] } }
	swap := func(from, to string) change {
		return func(b []byte) []byte { return bytes.ReplaceAll(b, []byte(from), []byte(to)) }
	}
	pointer := func([]byte) []byte {
		return []byte("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n")
	}
	for _, c := range []struct {
		kind, file string
		change     change // nil deletes the file
		want       string // empty if the model should still run
	}{
		{"encoder", "model.onnx", keep(0.9), "model.onnx is cut short"},
		{"encoder", "model.onnx", keep(0), "model.onnx is cut short"},
		{"encoder", "model.onnx", pointer, "model.onnx is a pointer of Git LFS"},
		{"encoder", "model.onnx", swap("Softmax", "Softmix"), "Softmix"},
		{"encoder", "tokenizer.json", keep(0.5), "tokenizer.json"},
		{"encoder", "tokenizer.json", nil, "tokenizer.json"},
		{"llama", "model.safetensors", keep(0.9), "model.safetensors"},
		{"llama", "model.safetensors", keep(0.01), "model.safetensors"},
		{"llama", "model.safetensors", pointer, "model.safetensors is a pointer of Git LFS"},
		{"llama", "model.safetensors", nil, "safetensors"},
		{"llama", "model.safetensors", swap("lm_head", "lm_tail"), "no tensor lm_head.weight"},
		{"llama", "config.json", keep(0.5), "config.json"},
		{"llama", "config.json", swap(`"llama3"`, `"yarn"`), `"yarn"`},
		{"llama", "config.json", swap(`"intermediate_size": 40`, `"intermediate_size": 48`), "gate_proj.weight"},
		{"llama", "config.json", func(b []byte) []byte { return append([]byte("\ufeff"), swap("\n", "\r\n")(b)...) }, ""},
	} {
		folder := t.TempDir()
		file := filepath.Join(folder, c.file)
		err := os.CopyFS(folder, os.DirFS(recorded.Path(c.kind)))
		switch {
		case err != nil:
		case c.change == nil:
			err = os.Remove(file)
		default:
			err = os.WriteFile(file, c.change(must(os.ReadFile(file))), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
		if err := use(c.kind, folder); c.want != "" {
			wantError(t, err, c.want, filepath.Base(folder))
		} else if err != nil {
			t.Error(err)
		}
	}
}
