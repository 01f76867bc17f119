package backend_test

import (
	"math"
	"slices"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/internal/microkernels/targets"
)

// Equal keys make the result the mean of the values in use, and those count up from 0.
func TestAttentionIgnoresTheUnusedPartOfACache(t *testing.T) {
	const capacity, keyHeads, features = 700, 2, 40
	for _, isa := range targets.NamesOf(targets.Available()) {
		for _, size := range [][2]int{{2, 1}, {6, 1}, {4, 30}} {
			g := graph.New()
			query, lengths := filled(1, 1, size[0], size[1], features), must(backend.Wrap([]int32{0}, 1))
			key, value := filled(0, 1, capacity, keyHeads, features), filled(0, 1, capacity, keyHeads, features)
			cache := func() *graph.Node { return graph.Transpose(g.Parameter("cache", key.Shape()), 0, 2, 1, 3) }
			y := nn.Attention{KeyLengths: g.Parameter("lengths", lengths.Shape())}.Apply(g.Parameter("query", query.Shape()), cache(), cache())
			exe := must(backend.Compile(g, nodes{y}, backend.Options{ISA: isa}))
			for _, used := range []int{capacity, 1, 64, 257, 0} {
				keys, values := must(backend.Data[float32](key)), must(backend.Data[float32](value))
				for i := range values {
					if keys[i], values[i] = 1, float32(i/keyHeads/features); int(values[i]) >= used {
						keys[i], values[i] = float32(math.NaN()), float32(math.NaN())
					}
				}
				must(backend.Data[int32](lengths))[0] = int32(used)
				got, want := must(backend.Data[float32](must(exe.Run(lengths, query, key, value))[0])), max(float64(used-1)/2, 0)
				if i := slices.IndexFunc(got, func(x float32) bool { return !(math.Abs(float64(x)-want) <= 1e-6*want) }); i >= 0 {
					t.Errorf("%s, %v, %d in use: element %d is %v, want %v", isa, size, used, i, got[i], want)
				}
			}
		}
	}
}
