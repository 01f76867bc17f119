// Package resnet classifies images with a ResNet from its safetensors checkpoint, as
// the transformers library saves it, on any backend of GoMLX.
package resnet

import (
	"fmt"
	"image"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/gomlx/gomlx/ml/model"
	"golang.org/x/image/draw"

	"github.com/kiln/kiln/internal/models/source"
)

// ResNet50 names a model that knows ImageNet's 1000 classes.
const ResNet50 = "microsoft/resnet-50"

// Side is the height and the width of the network's input.
const Side = 224

// config is a checkpoint's config.json.
type config struct {
	Type        string         `json:"model_type"`
	Activation  string         `json:"hidden_act"`
	Layers      string         `json:"layer_type"`
	Depths      []int          `json:"depths"`
	Labels      map[int]string `json:"id2label"`
	ShrinkFirst bool           `json:"downsample_in_first_stage"`
	ShrinkEarly bool           `json:"downsample_in_bottleneck"`
}

// Model holds the weights.
type Model struct {
	config
	exec *model.Exec
}

// Load reads a model from a folder or the hub.
func Load(backend compute.Backend, name string) (m *Model, err error) {
	defer source.Blame(name, &err)
	files, err := source.Open(name)
	if err != nil {
		return nil, err
	}
	m = &Model{}
	if err := files.ReadJSON("config.json", &m.config); err != nil {
		return nil, err
	}
	if m.Type != "resnet" || m.Activation != "relu" {
		return nil, fmt.Errorf(`config.json has model_type %q and hidden_act %q, and should have "resnet" and "relu"`, m.Type, m.Activation)
	}
	store, err := files.Weights(backend)
	if err != nil {
		return nil, err
	}
	m.exec = model.MustNewExec(backend, store, m.forward).DonateStore()
	return m, nil
}

// Classify returns, for each picture, the probability of each of the Labels.
func (m *Model) Classify(pictures ...image.Image) ([][]float32, error) {
	var pixels []uint8
	for i, picture := range pictures {
		if picture.Bounds().Empty() {
			return nil, fmt.Errorf("picture %d has no pixels", i+1)
		}
		pixels = append(pixels, middle(picture).Pix...)
	}
	result, err := m.exec.Call1(tensors.FromFlatDataAndDimensions(pixels, len(pictures), Side, Side, 4))
	if err != nil {
		return nil, err
	}
	return slices.Collect(slices.Chunk(tensors.MustCopyFlatData[float32](result), result.Shape().Dim(1))), result.FinalizeAll()
}

// middle scales the square that takes 7/8 of a picture's shorter side, on white.
func middle(picture image.Image) *image.RGBA {
	size, square := picture.Bounds().Size(), image.NewRGBA(image.Rect(0, 0, Side, Side))
	side := max(min(size.X, size.Y)*7/8, 1)
	corner := picture.Bounds().Min.Add(size.Sub(image.Pt(side, side)).Div(2))
	draw.Draw(square, square.Rect, image.White, image.Point{}, draw.Src)
	draw.CatmullRom.Scale(square, square.Rect, picture, image.Rect(0, 0, side, side).Add(corner), draw.Over, nil)
	return square
}
