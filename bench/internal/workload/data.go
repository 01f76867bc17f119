package workload

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"sync"

	"github.com/gomlx/compute/dtypes/bfloat16"
)

// Type is the type of a tensor's elements.
type Type string

// The types. I32 is for ids, and the others are precisions.
const (
	F32  Type = "f32"
	F64  Type = "f64"
	BF16 Type = "bf16"
	I32  Type = "i32"
)

type format struct {
	size      int
	put       func([]byte, float64)
	get       func([]byte) float64
	tolerance float64 // the largest Error of a right result
}

var order = binary.NativeEndian

var precisions = map[Type]format{
	F32: {
		size: 4, tolerance: 1e-4,
		put: func(b []byte, x float64) { order.PutUint32(b, math.Float32bits(float32(x))) },
		get: func(b []byte) float64 { return float64(math.Float32frombits(order.Uint32(b))) },
	},
	F64: {
		size: 8, tolerance: 1e-10,
		put: func(b []byte, x float64) { order.PutUint64(b, math.Float64bits(x)) },
		get: func(b []byte) float64 { return math.Float64frombits(order.Uint64(b)) },
	},
	BF16: {
		size: 2, tolerance: 5e-2,
		put: func(b []byte, x float64) { order.PutUint16(b, bfloat16.FromFloat64(x).Bits()) },
		get: func(b []byte) float64 { return bfloat16.FromBits(order.Uint16(b)).Float64() },
	},
}

var idFormat = format{
	size: 4,
	put:  func(b []byte, x float64) { order.PutUint32(b, uint32(x)) },
	get:  func(b []byte) float64 { return float64(order.Uint32(b)) },
}

func (t Type) format() format {
	if t == I32 {
		return idFormat
	}
	return precisions[t]
}

func (t Type) encode(count int, next func() float64) []byte {
	f := t.format()
	data := make([]byte, count*f.size)
	for i := range count {
		f.put(data[i*f.size:], next())
	}
	return data
}

func (t Type) decode(data []byte) []float64 {
	f := t.format()
	values := make([]float64, len(data)/f.size)
	for i := range values {
		values[i] = f.get(data[i*f.size:])
	}
	return values
}

// filler returns the source of a leaf's elements.
type filler func(*rand.Rand) func() float64

func normal(mean, deviation float64) filler {
	return func(r *rand.Rand) func() float64 {
		return func() float64 { return mean + deviation*r.NormFloat64() }
	}
}

// skewed draws ids below n. Half of the draws fall on a scattered eighth of the ids.
func skewed(n int) filler {
	return func(r *rand.Rand) func() float64 {
		ids := r.Perm(n)
		return func() float64 {
			u := r.Float64()
			return float64(ids[int(u*u*u*float64(n))])
		}
	}
}

// Generate sets the Data of the leaves, which is the same on every run.
func (p *Program) Generate() {
	var group sync.WaitGroup
	for _, v := range p.Values {
		if v.HasData() {
			group.Go(func() { v.Data = v.Type.encode(v.Size(), v.fill(rand.New(rand.NewPCG(1, uint64(v.ID))))) })
		}
	}
	group.Wait()
}

// Heads returns what an engine writes over the first element of the first input
// before each of its first calls. The last of those calls is the one to check: a
// stale output or a missed update shows in it.
func (p *Program) Heads() [][]byte {
	var heads [][]byte
	for _, x := range []float64{1, -2, 2} {
		heads = append(heads, p.Precision.encode(1, func() float64 { return x }))
	}
	return heads
}
