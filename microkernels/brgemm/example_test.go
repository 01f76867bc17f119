package brgemm_test

import (
	"fmt"
	"log"

	"github.com/kiln/kiln/microkernels/brgemm"
)

// A convolution along a signal is a sum of products: one for each tap, over rows that start a step later.
func Example() {
	const positions, channels, filters, taps = 3, 2, 2, 3
	kernel, err := brgemm.New[float32, float32, float32](brgemm.Config{
		M: positions, N: filters, K: channels, Batch: taps,
		Epilogue: []brgemm.Step{brgemm.Add(brgemm.PerColumn), brgemm.Relu()},
	})
	if err != nil {
		log.Fatal(err)
	}

	weights, err := kernel.NewPacked(taps)
	if err != nil {
		log.Fatal(err)
	}
	var terms []brgemm.Term
	for tap, w := range [taps][]float32{{1, 0, 0, 1}, {1, 0, 0, -2}, {1, 0, 0, 1}} {
		if err := kernel.Pack(weights, tap, w); err != nil {
			log.Fatal(err)
		}
		terms = append(terms, brgemm.Term{A: tap * channels, B: tap})
	}

	signal, bias := []float32{1, 1, 2, 4, 3, 9, 4, 16, 5, 25}, []float32{-7, 0.5}
	out := make([]float32, positions*filters)
	if err := kernel.Run(out, signal, weights, terms, bias); err != nil {
		log.Fatal(err)
	}
	fmt.Println(out)
	// Output: [0 2.5 2 2.5 5 2.5]
}
