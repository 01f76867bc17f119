package fft

import (
	"math"
	"math/bits"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/dsp/fourier"
)

// Gonum's transforms take time in proportion to the sum of the length's factors,
// have room for only so many factors, and serve one goroutine at a time.
const (
	maxFactor, maxFactors = 61, 13
	// maxLength leaves a length to pad to, as 5¹³ is over twice as much.
	maxLength = 1 << 29
)

// direct reports whether gonum suits a length, which it splits into fours, a two and odd primes.
func direct(length int) bool {
	twos := bits.TrailingZeros(uint(length))
	length, factors := length>>twos, (twos+1)/2
	for f := 3; f <= maxFactor; f += 2 {
		for ; length%f == 0; length /= f {
			factors++
		}
	}
	return length == 1 && factors <= maxFactors
}

// padded returns the least direct length from some size on that has no prime factor over 5.
func padded(size int) int {
	best := int64(math.MaxInt64)
	for fives := int64(1); fives < 5*int64(size); fives *= 5 {
		for odd := fives; odd/3 < int64(size); odd *= 3 {
			n := odd
			for n < int64(size) {
				n *= 2
			}
			if n < best && n <= math.MaxInt32 && direct(int(n)) {
				best = n
			}
		}
	}
	return int(best)
}

func cycles(length int) int {
	if !direct(length) {
		length *= 4
	}
	return 100 + 8*length*bits.Len(uint(length))
}

// plan transforms lines of one length, in place and unscaled.
type plan struct {
	values []complex128
	signal []float64 // the other side of a real transform

	reals     *fourier.FFT      // if the transform is real and direct
	complexes *fourier.CmplxFFT // otherwise

	// Bluestein's method writes a transform of any length as a convolution with
	// a chirp, which transforms of a padded length compute.
	chirp, filter, work []complex128
}

func newPlan(length int, isReal bool) *plan {
	p := &plan{values: make([]complex128, length)}
	if isReal {
		p.signal = make([]float64, length)
	}
	switch {
	case direct(length) && isReal:
		p.reals = fourier.NewFFT(length)
	case direct(length):
		p.complexes = fourier.NewCmplxFFT(length)
	default:
		size := padded(2*length - 1)
		p.complexes = fourier.NewCmplxFFT(size)
		p.chirp, p.filter, p.work = make([]complex128, length), make([]complex128, size), make([]complex128, size)
		for j := range p.chirp {
			halfTurns := float64(int64(j)*int64(j)%int64(2*length)) / float64(length)
			p.chirp[j] = cmplx.Rect(1, -math.Pi*halfTurns)
			tap := cmplx.Rect(1/float64(size), math.Pi*halfTurns)
			p.filter[j], p.filter[(size-j)%size] = tap, tap
		}
		p.complexes.Coefficients(p.filter, p.filter)
	}
	return p
}

func (p *plan) transform(inverse bool) {
	if inverse { // which is the forward transform with time running backwards
		slices.Reverse(p.values[1:])
	}
	if p.chirp == nil {
		p.complexes.Coefficients(p.values, p.values)
		return
	}
	for j, c := range p.chirp {
		p.work[j] = p.values[j] * c
	}
	clear(p.work[len(p.chirp):])
	p.complexes.Coefficients(p.work, p.work)
	for j, f := range p.filter {
		p.work[j] *= f
	}
	p.complexes.Sequence(p.work, p.work)
	for j, c := range p.chirp {
		p.values[j] = p.work[j] * c
	}
}

func (p *plan) forwardReal() {
	if p.reals != nil {
		p.reals.Coefficients(p.values[:len(p.values)/2+1], p.signal)
		return
	}
	for j, x := range p.signal {
		p.values[j] = complex(x, 0)
	}
	p.transform(false)
	p.dropImaginary()
}

func (p *plan) inverseReal() {
	n := len(p.values)
	if p.reals != nil {
		p.reals.Sequence(p.signal, p.values[:n/2+1])
		return
	}
	p.dropImaginary()
	for j := n/2 + 1; j < n; j++ {
		p.values[j] = cmplx.Conj(p.values[n-j])
	}
	p.transform(true)
	for j, z := range p.values {
		p.signal[j] = real(z)
	}
}

// dropImaginary makes real the coefficients that are their own conjugates.
func (p *plan) dropImaginary() {
	p.values[0] = complex(real(p.values[0]), 0)
	if n := len(p.values); n%2 == 0 {
		p.values[n/2] = complex(real(p.values[n/2]), 0)
	}
}
