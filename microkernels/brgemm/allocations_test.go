//go:build !race

package brgemm_test

import (
	"testing"

	"github.com/kiln/kiln/microkernels/brgemm"
)

func TestWarmCallsAllocateNothing(t *testing.T) {
	k, err := brgemm.New[int8, int8, float32](brgemm.Config{M: 4, N: 4, K: 4, Batch: 2, Epilogue: []brgemm.Step{brgemm.Mul(brgemm.PerRow), brgemm.Gelu()}})
	if err != nil {
		t.Fatal(err)
	}
	packed, _ := k.NewPacked(1)
	c, a, scales := make([]float32, 16), make([]int8, 32), make([]float32, 4)
	if n := testing.AllocsPerRun(100, func() {
		if k.Pack(packed, 0, a) != nil || k.Run(c, a, packed, []brgemm.Term{{}, {A: 3}}, scales) != nil {
			t.Fatal("a call is refused")
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
