package main

import (
	"iter"
	"math/rand/v2"
	"slices"
)

type dataSet struct {
	train, test examples
	classes     int
	mean        []float32 // of the training images
}

func newDataSet(train, test examples, classes int) dataSet {
	sums := make([]int64, train.pixels)
	for image := range slices.Chunk(train.images, train.pixels) {
		for p, grey := range image {
			sums[p] += int64(grey)
		}
	}
	mean := make([]float32, train.pixels)
	for p, sum := range sums {
		mean[p] = float32(sum) / float32(train.count())
	}
	return dataSet{train, test, classes, mean}
}

// examples are grey images of one size, each with a label.
type examples struct {
	pixels int // in one image
	images []byte
	labels []byte
}

func (e examples) count() int { return len(e.labels) }

// batch always has batchSize rows of images and targets, since graphs have
// static shapes. If it has fewer labels, the other rows are repeats.
type batch struct {
	images, targets []float32
	labels          []byte
}

// batches goes through the examples in the given order, with the pixels centred.
// Each batch reuses the memory of the last.
func (d dataSet) batches(e examples, order []int) iter.Seq[batch] {
	return func(yield func(batch) bool) {
		images, targets := make([]float32, batchSize*e.pixels), make([]float32, batchSize*d.classes)
		labels := make([]byte, batchSize)
		for chosen := range slices.Chunk(order, batchSize) {
			clear(targets)
			for row := range batchSize {
				i := chosen[row%len(chosen)]
				image := images[row*e.pixels:][:e.pixels]
				for p, grey := range e.images[i*e.pixels:][:e.pixels] {
					image[p] = (float32(grey) - d.mean[p]) / 128
				}
				labels[row] = e.labels[i]
				targets[row*d.classes+int(labels[row])] = 1
			}
			if !yield(batch{images, targets, labels[:len(chosen)]}) {
				return
			}
		}
	}
}

// makeUpData gives each class a random pattern of squares, and buries it in noise for each image.
func makeUpData() dataSet {
	const side, square, classes, contrast, noise = 16, 4, 10, 12, 50
	const pixels = side * side
	random := rand.New(rand.NewPCG(0, 0))
	var patterns [classes][pixels]float64
	for class := range patterns {
		for p := range pixels {
			if corner := p - p%square - p/side%square*side; corner < p {
				patterns[class][p] = patterns[class][corner]
			} else {
				patterns[class][p] = 128 + contrast*random.NormFloat64()
			}
		}
	}
	draw := func(count int) examples {
		e := examples{pixels: pixels}
		for i := range count {
			e.labels = append(e.labels, byte(i%classes))
			for _, grey := range patterns[i%classes] {
				e.images = append(e.images, byte(min(max(grey+noise*random.NormFloat64(), 0), 255)))
			}
		}
		return e
	}
	return newDataSet(draw(5000), draw(1000), classes)
}
