package main

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"
)

const (
	hiddenWidth = 96
	batchSize   = 128
	kernelSide  = 3
	firstRate   = 4e-3 // the learning rate falls from this to zero
)

// classifier is a stack of layers with ReLU between them. Its methods
// take one batch, with a row for each image.
type classifier interface {
	// learn takes one Adam step on the cross-entropy with the one-hot targets.
	learn(images, targets []float32, rate float32) error
	// scores returns a row of logits for each image.
	scores(images []float32) ([]float32, error)
}

// layer holds the first weights of a dense layer, as [inputs, outputs]. With a side it is instead a
// convolution of square images and 2×2 max pooling, and they are [outputs, inputs, rows, columns].
type layer struct {
	inputs, outputs, side int
	weights, bias         []float32
}

// newLayer draws the weights by He's rule.
func newLayer(random *rand.Rand, inputs, outputs, side int) layer {
	fanIn := inputs
	if side > 0 {
		fanIn *= kernelSide * kernelSide
	}
	l := layer{inputs, outputs, side, make([]float32, fanIn*outputs), make([]float32, outputs)}
	for i := range l.weights {
		l.weights[i] = float32(random.NormFloat64() * math.Sqrt(2/float64(fanIn)))
	}
	return l
}

func newLayers(random *rand.Rand, data dataSet, convolve bool) (layers []layer, err error) {
	features := data.train.pixels
	if convolve {
		side, channels := int(math.Sqrt(float64(features))), 1
		if side*side != features || side%4 != 0 {
			return nil, fmt.Errorf("-convolve takes square images whose side is a multiple of 4, and these have %d pixels", features)
		}
		for _, outputs := range []int{32, 32} {
			layers = append(layers, newLayer(random, channels, outputs, side))
			side, channels = side/2, outputs
		}
		features = channels * side * side
	}
	return append(layers, newLayer(random, features, hiddenWidth, 0), newLayer(random, hiddenWidth, data.classes, 0)), nil
}

// dims returns the dimensions of the weights.
func (l layer) dims() []int {
	if l.side > 0 {
		return []int{l.outputs, l.inputs, kernelSide, kernelSide}
	}
	return []int{l.inputs, l.outputs}
}

type report struct {
	accuracy          float64
	training, testing time.Duration // compilation included
}

// measure trains and tests a classifier. With one seed, every engine starts
// from the same weights and sees the same batches.
func measure(e engine, data dataSet, c config, progress io.Writer) (r report, err error) {
	random := rand.New(rand.NewPCG(c.seed, 0))
	layers, err := newLayers(random, data, c.convolve)
	if err != nil {
		return r, err
	}
	seen, total := 0, c.epochs*data.train.count()
	bar := progressbar.NewOptions(total,
		progressbar.OptionSetWriter(progress),
		progressbar.OptionSetDescription(fmt.Sprintf("%s on %s", e.host, e.name)),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionClearOnFinish())

	start := time.Now()
	model, err := e.build(layers)
	if err != nil {
		return r, err
	}
	for range c.epochs {
		for b := range data.batches(data.train, random.Perm(data.train.count())) {
			if err := model.learn(b.images, b.targets, firstRate*float32(total-seen)/float32(total)); err != nil {
				return r, err
			}
			seen += len(b.labels)
			_ = bar.Set(seen) // training goes on even if the bar cannot be drawn
		}
	}
	r.training = time.Since(start)

	start = time.Now()
	r.accuracy, err = accuracy(model, data)
	r.testing = time.Since(start)
	return r, err
}

func accuracy(model classifier, data dataSet) (float64, error) {
	order := make([]int, data.test.count())
	for i := range order {
		order[i] = i
	}
	correct := 0
	for b := range data.batches(data.test, order) {
		scores, err := model.scores(b.images)
		if err != nil {
			return 0, err
		}
		for i, label := range b.labels {
			row := scores[i*data.classes:][:data.classes]
			if slices.Index(row, slices.Max(row)) == int(label) {
				correct++
			}
		}
	}
	return float64(correct) / float64(len(order)), nil
}
