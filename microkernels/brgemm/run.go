package brgemm

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/gemm"
	"github.com/kiln/kiln/layouts"
)

// Packed holds numbered Bs in the layout that a kernel reads. It serves every
// kernel with the same types of factor, N, K and instruction set.
type Packed[B Factor] struct {
	layout gemm.Packing
	count  int
	data   []byte
}

// Term names the factors of one product in a sum.
type Term struct {
	A int // the element at which it starts
	B int // its number in the Packed
}

// NewPacked returns room for count Bs, which start as zeros. It refuses more than the machine can hold.
func (k *Kernel[A, B, C]) NewPacked(count int) (*Packed[B], error) {
	layout := k.code.Packing
	if count < 0 || count > layouts.MaxElements/max(layout.Panels.Size(), 1) {
		return nil, fmt.Errorf("brgemm: there is no room for %d packed Bs of %d×%d", count, layout.K, layout.Panels.Columns)
	}
	data, err := memory.Cap(0).New(count * layout.Bytes())
	if err != nil {
		return nil, fmt.Errorf("brgemm: %d packed Bs of %d×%d: %w", count, layout.K, layout.Panels.Columns, err)
	}
	return &Packed[B]{layout, count, data}, nil
}

// Pack copies the matrix at the start of b to one of the places in packed. It allocates nothing.
func (k *Kernel[A, B, C]) Pack(packed *Packed[B], number int, b []B) error {
	if err := k.reads(packed); err != nil {
		return err
	}
	switch {
	case number < 0 || number >= packed.count:
		return fmt.Errorf("brgemm: cannot pack B number %d of %d", number, packed.count)
	case len(b) < k.spanB:
		return fmt.Errorf("brgemm: B spans %d elements, and its slice has %d", k.spanB, len(b))
	}
	k.code.Pack(start(packed.data[number*packed.layout.Bytes():]), start(b))
	return nil
}

// Run sets c to the epilogue of the terms' sum. It takes an operand for each step
// of the epilogue that has one. c must not overlap a. Run checks every slice
// before it writes, and allocates nothing once it is warm.
func (k *Kernel[A, B, C]) Run(c []C, a []A, b *Packed[B], terms []Term, operands ...[]float32) error {
	if err := k.reads(b); err != nil {
		return err
	}
	switch {
	case len(c) < k.spanC:
		return fmt.Errorf("brgemm: C spans %d elements, and its slice has %d", k.spanC, len(c))
	case len(terms) > k.code.Batch:
		return fmt.Errorf("brgemm: %d terms are more than the Batch of %d", len(terms), k.code.Batch)
	case len(operands) != len(k.spans):
		return fmt.Errorf("brgemm: the epilogue takes %d operands, not %d", len(k.spans), len(operands))
	}
	for i, t := range terms {
		if t.A < 0 || t.A > len(a)-k.spanA {
			return fmt.Errorf("brgemm: term %d: an A that spans %d elements from %d does not fit a slice of %d", i, k.spanA, t.A, len(a))
		}
		if t.B < 0 || t.B >= b.count {
			return fmt.Errorf("brgemm: term %d: there is no B number %d of %d", i, t.B, b.count)
		}
	}
	for i, operand := range operands {
		if len(operand) < k.spans[i] {
			return fmt.Errorf("brgemm: operand %d of the epilogue spans %d elements, and its slice has %d", i, k.spans[i], len(operand))
		}
	}
	pairs := unsafe.Slice((*gemm.Pair)(unsafe.SliceData(terms)), len(terms))
	return k.code.Run(start(c), start(a), start(b.data), pairs, operands)
}

func (k *Kernel[A, B, C]) reads(b *Packed[B]) error {
	switch {
	case k == nil || k.code == nil:
		return errors.New("brgemm: the kernel was not made by New")
	case b == nil || b.layout != k.code.Packing:
		return errors.New("brgemm: B is not packed for this kernel's types of factor, N, K and instruction set")
	}
	return nil
}

func start[T any](s []T) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(s)) }
