//go:build models

package main

import (
	"math"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gomlx/compute"

	"github.com/kiln/kiln/internal/models/resnet"
)

// The picture, of a dog and a bicycle, comes with Gorgonia. The classes and their odds are
// what transformers' ResNetForImageClassification gives on PyTorch, for the same scaled pixels.
func TestResNet50MatchesPyTorch(t *testing.T) {
	classes, odds := []int{249, 444, 671, 248, 235}, []float64{0.7138835, 0.0326546, 0.0293656, 0.0212458, 0.0109600}
	module, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "gorgonia.org/gorgonia").Output()
	if err != nil {
		t.Fatal(err)
	}
	picture, err := read(filepath.Join(strings.TrimSpace(string(module)), "examples/tiny-yolo-v3-coco/data/dog_416x416.jpg"))
	if err != nil {
		t.Fatal(err)
	}
	for _, options := range []string{"kiln", "kiln:winograd=off", "kiln:isa=avx2"} {
		t.Run(options, func(t *testing.T) {
			backend, err := compute.NewWithConfig(options)
			if err != nil {
				t.Fatal(err)
			}
			model, err := resnet.Load(backend, resnet.ResNet50)
			if err != nil {
				t.Fatal(err)
			}
			got, err := model.Classify(picture)
			if err != nil {
				t.Fatal(err)
			}
			if top := likeliest(got[0]); !slices.Equal(top, classes) {
				t.Fatalf("got the classes %v, want %v", top, classes)
			}
			for i, class := range classes {
				if !(math.Abs(float64(got[0][class])-odds[i]) < 1e-5) {
					t.Errorf("class %d: got %v, want %v", class, got[0][class], odds[i])
				}
			}
		})
	}
}
