package kiln

import (
	"fmt"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// checkCTC returns an error for operands on which CTCLoss would index out of range.
// It would do so on goroutines of its own, where no caller can recover.
func checkCTC(operands []gorgonia.Value) error {
	integers := func(i int) []int { return operands[i].(*tensor.Dense).Ints() }
	dims, targets, inputLengths, targetLengths := operands[0].Shape(), integers(1), integers(2), integers(3)
	if len(dims) != 3 || len(inputLengths) != dims[1] || len(targetLengths) != dims[1] {
		return fmt.Errorf("%d and %d lengths do not suit log-probabilities of shape %v", len(inputLengths), len(targetLengths), dims)
	}
	start, limit := 0, len(targets)
	for i, length := range targetLengths {
		if rows := operands[1].Shape(); len(rows) > 1 { // otherwise the samples' labels follow each other
			start, limit = i*rows[1], min((i+1)*rows[1], len(targets))
		}
		if inputLengths[i] < 1 || inputLengths[i] > dims[0] || length < 0 || length > limit-start {
			return fmt.Errorf("sample %d's lengths, %d and %d, are out of range", i, inputLengths[i], length)
		}
		for _, label := range targets[start : start+length] {
			if label < 0 || label >= dims[2] {
				return fmt.Errorf("label %d is not among the %d classes", label, dims[2])
			}
		}
		start += length
	}
	return nil
}
