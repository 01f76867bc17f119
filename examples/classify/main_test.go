package main

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	_ "github.com/gomlx/compute/gobackend"

	"github.com/kiln/kiln/layouts"
)

func write(t *testing.T, folder, name string, data []byte) string {
	t.Helper()
	if err := os.WriteFile(filepath.Join(folder, name), data, 0o600); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(folder, name)
}

// tinyModel saves a ResNet of two basic blocks with random weights, and a picture.
func tinyModel(t *testing.T) (folder, picture string) {
	t.Helper()
	folder, r := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	header, data := map[string]any{}, []float32{}
	tensor := func(name string, mean, deviation float64, dims ...int) {
		header[name] = map[string]any{"dtype": "F32", "shape": dims, "data_offsets": []int{4 * len(data), 4 * (len(data) + layouts.Product(dims))}}
		for range layouts.Product(dims) {
			data = append(data, float32(mean+deviation*r.NormFloat64()))
		}
	}
	layer := func(name string, filters, channels, side int) {
		tensor(name+".convolution.weight", 0, 1/math.Sqrt(float64(channels*side*side)), filters, channels, side, side)
		for i, part := range []string{"bias", "weight", "running_mean", "running_var"} {
			tensor(name+".normalization."+part, float64(i%2), 0.1, filters)
		}
	}
	layer("resnet.embedder.embedder", 16, 3, 7)
	for stage, filters := range []int{16, 24} {
		block := fmt.Sprintf("resnet.encoder.stages.%d.layers.0.", stage)
		layer(block+"layer.0", filters, 16, 3)
		layer(block+"layer.1", filters, filters, 3)
	}
	layer("resnet.encoder.stages.1.layers.0.shortcut", 24, 16, 1)
	tensor("classifier.1.weight", 0, 0.1, 7, 24)
	tensor("classifier.1.bias", 0, 0.1, 7)
	text, err := json.Marshal(header)
	var encoded strings.Builder
	pixels := image.NewGray(image.Rect(0, 0, 50, 40))
	for i := range pixels.Pix {
		pixels.Pix[i] = uint8(r.Uint32())
	}
	if err != nil || png.Encode(&encoded, pixels) != nil {
		t.Fatal("encoding failed")
	}
	write(t, folder, "model.safetensors", slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text, layouts.Bytes(data)))
	write(t, folder, "config.json", []byte(`{"model_type": "resnet", "hidden_act": "relu", "layer_type": "basic", "depths": [1, 1], "id2label": {"2": "two"}}`))
	return folder, write(t, folder, "picture.png", []byte(encoded.String()))
}

func TestKilnAgreesWithTheGoBackend(t *testing.T) {
	folder, picture := tinyModel(t)
	var got, want strings.Builder
	for backend, out := range map[string]*strings.Builder{"kiln": &got, "go": &want} {
		if err := run(out, backend, folder, []string{picture}); err != nil {
			t.Fatal(err)
		}
	}
	if got.String() != want.String() || strings.Count(got.String(), "%") != shown {
		t.Errorf("got\n%vwant\n%v", &got, &want)
	}
}

func TestBadFilesAreNamed(t *testing.T) {
	for want, damage := range map[string][2]string{
		"picture.png as a JPEG":               {"picture.png", "\x89PNG\r\n\x1a\n"},
		`model_type "vit"`:                    {"config.json", `{"model_type": "vit"}`},
		"no tensor resnet.encoder.stages.0.l": {"config.json", `{"model_type": "resnet", "hidden_act": "relu", "depths": [1]}`},
		"cut short":                           {"model.safetensors", "\x40\x00\x00\x00\x00\x00\x00\x00{"},
	} {
		folder, picture := tinyModel(t)
		write(t, folder, damage[0], []byte(damage[1]))
		if err := run(&strings.Builder{}, "kiln", folder, []string{picture}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
}
