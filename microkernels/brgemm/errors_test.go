package brgemm_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/layouts"
	"github.com/kiln/kiln/microkernels/brgemm"
)

type floats = brgemm.Kernel[float32, float32, float32]

func failure[T any](_ T, err error) error { return err }

func TestBadInputIsAnError(t *testing.T) {
	newFloats := brgemm.New[float32, float32, float32]
	k, err := newFloats(brgemm.Config{M: 2, N: 3, K: 4, Batch: 2, LDA: 5, Epilogue: []brgemm.Step{brgemm.Add(brgemm.PerColumn)}})
	if err != nil {
		t.Fatal(err)
	}
	deeper, _ := newFloats(brgemm.Config{M: 2, N: 3, K: 5})
	packed, _ := k.NewPacked(2)
	c, a, bias := make([]float32, 6), make([]float32, 10), []float32{1, 1, 1}
	for want, err := range map[string]error{
		"f32[-1,0] × f32[0,0] → f32: a size": failure(newFloats(brgemm.Config{M: -1})),
		"LDA is 3, less than a row of 4":     failure(newFloats(brgemm.Config{K: 4, LDA: 3})),
		"LDB is 3, less than a row of 4":     failure(newFloats(brgemm.Config{K: 4, N: 2, LDB: 3, TransposedB: true})),
		"with an LDC of":                     failure(newFloats(brgemm.Config{M: 3, N: 1, LDC: math.MaxInt})),
		"times K is over":                    failure(newFloats(brgemm.Config{K: 2, Batch: math.MaxInt})),
		`ISA "sse"`:                          failure(newFloats(brgemm.Config{ISA: "sse"})),
		"step 0":                             failure(newFloats(brgemm.Config{Epilogue: []brgemm.Step{{}}})),
		"step 1":                             failure(newFloats(brgemm.Config{Epilogue: []brgemm.Step{brgemm.Relu(), brgemm.Add(9)}})),
		"one float type":                     failure(brgemm.New[float32, layouts.BF16, float32](brgemm.Config{})),
		"cannot accumulate in i8":            failure(brgemm.New[int8, int8, int8](brgemm.Config{Accumulate: true})),
		"no room for -1":                     failure(k.NewPacked(-1)),
		"cannot pack B number 2 of 2":        k.Pack(packed, 2, make([]float32, 12)),
		"B spans 12":                         k.Pack(packed, 0, make([]float32, 11)),
		"C spans 6":                          k.Run(c[:5], a, packed, nil, bias),
		"3 terms":                            k.Run(c, a, packed, make([]brgemm.Term, 3), bias),
		"term 1: an A that spans 9":          k.Run(c, a, packed, []brgemm.Term{{A: 1}, {A: 2}}, bias),
		"from -1":                            k.Run(c, a, packed, []brgemm.Term{{A: -1}}, bias),
		"does not fit a slice of 10":         k.Run(c, a, packed, []brgemm.Term{{A: math.MaxInt}}, bias),
		"no B number 2":                      k.Run(c, a, packed, []brgemm.Term{{B: 2}}, bias),
		"takes 1 operands, not 0":            k.Run(c, a, packed, nil),
		"operand 0":                          k.Run(c, a, packed, nil, bias[:2]),
		"B is not packed for":                deeper.Run(c, a, packed, nil),
		"B is not packed":                    k.Run(c, a, nil, nil, bias),
		"not made by New":                    new(floats).Run(c, a, packed, nil),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	if slices.Max(c) != 0 {
		t.Errorf("a refused call wrote %v", c)
	}
}

func TestPackedBsThatCannotFitAreRefused(t *testing.T) {
	const rows, columns = 256, 256
	k, err := brgemm.New[float32, float32, float32](brgemm.Config{M: 1, N: columns, K: rows})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := k.NewPacked(memory.Machine()/(4*rows*columns) + 1); err == nil {
		t.Error("more than the machine's memory was granted")
	}
}
