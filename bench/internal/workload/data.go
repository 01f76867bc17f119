package workload

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"sync"

	"github.com/gomlx/compute/dtypes/bfloat16"
	"github.com/gomlx/compute/dtypes/float16"
)

// Type is the type of a tensor's elements.
type Type string

// The types. The first three are precisions, and the others are for ids, codes and scales.
const (
	F32  Type = "f32"
	F64  Type = "f64"
	BF16 Type = "bf16"
	F16  Type = "f16"
	I32  Type = "i32"
	I8   Type = "i8"
	U8   Type = "u8"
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

var otherFormats = map[Type]format{
	F16: {
		size: 2,
		put:  func(b []byte, x float64) { order.PutUint16(b, float16.FromFloat64(x).Bits()) },
		get:  func(b []byte) float64 { return float16.FromBits(order.Uint16(b)).Float64() },
	},
	I32: {
		size: 4,
		put:  func(b []byte, x float64) { order.PutUint32(b, uint32(int32(x))) },
		get:  func(b []byte) float64 { return float64(int32(order.Uint32(b))) },
	},
	I8: {size: 1, put: func(b []byte, x float64) { b[0] = byte(int8(x)) }, get: func(b []byte) float64 { return float64(int8(b[0])) }},
	U8: {size: 1, put: func(b []byte, x float64) { b[0] = byte(x) }, get: func(b []byte) float64 { return float64(b[0]) }},
}

// Range returns the least and the greatest integer of a type.
func (t Type) Range() (least, most float64) {
	count := math.Ldexp(1, 8*t.format().size)
	if t == U8 {
		return 0, count - 1
	}
	return -count / 2, count/2 - 1
}

func (t Type) nearest(x float64) float64 {
	least, most := t.Range()
	return min(max(math.RoundToEven(x), least), most)
}

func (t Type) format() format {
	if f, ok := otherFormats[t]; ok {
		return f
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

// then passes each element through a function.
func (fill filler) then(f func(float64) float64) filler {
	return func(r *rand.Rand) func() float64 {
		next := fill(r)
		return func() float64 { return f(next()) }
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
		if v.fill != nil {
			group.Go(func() { v.Data = v.Type.encode(v.Size(), v.fill(rand.New(rand.NewPCG(1, uint64(v.ID))))) })
		}
	}
	group.Wait()
	for _, v := range p.Values {
		if v.derive != nil {
			v.Data = v.derive()
		}
	}
}

// Heads returns what an engine writes over the first element of the first input
// before each of its first calls. The last of those calls is the one to check: a
// stale output or a missed update shows in it.
func (p *Program) Heads() [][]byte {
	var heads [][]byte
	for _, x := range []float64{1, -2, 2} {
		heads = append(heads, p.Values[0].Type.encode(1, func() float64 { return x }))
	}
	return heads
}
