package x86sim

import "math/bits"

type (
	integer interface {
		int8 | uint8 | int16 | uint16 | int32 | uint32 | int64 | uint64
	}
	number interface{ integer | float }
)

// vectorOps defines every instruction that computes a vector.
var vectorOps = map[string]vectorOp{
	"vmovaps":      move(4, 0, vectorOp{}),
	"vmovups":      move(4, 0, vectorOp{}),
	"vmovdqu16":    move(2, 0, vectorOp{}),
	"vmovss":       move(4, 0, vectorOp{single: true}),
	"vmovsd":       move(8, 0, vectorOp{single: true}),
	"vmovq":        move(8, 0, vectorOp{single: true}),
	"vmaskmovps":   move(4, 1, vectorOp{signMasked: true}),
	"vblendmps":    move(4, 1, vectorOp{blends: true}),
	"vblendmpd":    move(8, 1, vectorOp{blends: true}),
	"vblendps":     byLane(func(o *operands, i int) uint32 { return at[uint32](o, o.imm>>i&1, i) }),
	"vblendvps":    byLane(func(o *operands, i int) uint32 { return at[uint32](o, int(at[uint32](o, 2, i)>>31), i) }),
	"vpbroadcastb": broadcast[uint8](),
	"vpbroadcastw": broadcast[uint16](),
	"vbroadcastss": broadcast[uint32](),
	"vbroadcastsd": broadcast[uint64](),
	"vpinsrb":      insertByte(),
	"vpextrb":      extractByte(),

	"vshufps":    shuffle(func(o *operands, i int) uint32 { return at[uint32](o, i%4/2, i&^3+o.imm>>(i%4*2)&3) }),
	"vpunpcklbw": unpack[uint8](0), "vpunpckhbw": unpack[uint8](1), "vpunpcklwd": unpack[uint16](0), "vpunpckhwd": unpack[uint16](1),
	"vperm2f128": shuffle(func(o *operands, i int) uint32 {
		if choice := o.imm >> (i / 4 * 4); choice&8 == 0 {
			return at[uint32](o, choice>>1&1, choice&1*4+i%4)
		}
		return 0
	}),
	"vpermt2ps": shuffle(func(o *operands, i int) uint32 {
		choice := int(at[uint32](o, 0, i) % uint32(2*o.count))
		return lanes[uint32]([...]*vector{o.old, o.sources[1]}[choice/o.count])[choice%o.count]
	}),
	"vpshufb": shuffle(func(o *operands, i int) uint8 {
		if choice := at[int8](o, 1, i); choice >= 0 {
			return at[uint8](o, 0, i&^15+int(choice)%16)
		}
		return 0
	}),
	"vpermps":   shuffle(func(o *operands, i int) uint32 { return at[uint32](o, 1, int(at[uint32](o, 0, i)%uint32(o.count))) }),
	"vpermilps": shuffle(func(o *operands, i int) uint32 { return at[uint32](o, 0, i&^3+int(at[uint32](o, 1, i)%4)) }),
	"vpexpandb": expand[uint8](), "vpexpandw": expand[uint16](), "vpexpandd": expand[uint32](),
	"vshuff32x4": shuffle(func(o *operands, i int) uint32 {
		blocks := o.count / 4 // 2 or 4, chosen by 1 or 2 bits each
		return at[uint32](o, 2*i/o.count, o.imm>>(i/4*blocks/2)%blocks*4+i%4)
	}),

	"vaddps": floating(add[float32]), "vaddpd": floating(add[float64]),
	"vsubps": floating(sub[float32]), "vsubpd": floating(sub[float64]),
	"vmulps": floating(mul[float32]), "vmulpd": floating(mul[float64]),
	"vdivps": floating(divide[float32]), "vdivpd": floating(divide[float64]),
	"vmaxps": binaryOp(larger[float32]), "vmaxpd": binaryOp(larger[float64]),
	"vminps": binaryOp(smaller[float32]), "vminpd": binaryOp(smaller[float64]),
	"vsqrtps": unary(squareRoot[float32]), "vsqrtpd": unary(squareRoot[float64]),
	"vroundps": rounding[float32](false), "vroundpd": rounding[float64](false),
	"vrndscaleps": rounding[float32](true), "vrndscalepd": rounding[float64](true),
	"vfmadd213ps": fused[float32](2, 1, 3), "vfmadd213pd": fused[float64](2, 1, 3),
	"vfmadd231ps": fused[float32](2, 3, 1), "vfmadd231pd": fused[float64](2, 3, 1),

	"vpmaddubsw": byLane(saturatedProducts), "vpaddw": binaryOp(add[int16]),
	"vpmaddwd": byLane(products[int16, int16]), "vdpbf16ps": byLane(dotBFloat16),
	"vpdpwssd": dot[int16, int16](), "{vex}vpdpwssd": dot[int16, int16](),
	"vpdpbusd": dot[uint8, int8](), "{vex}vpdpbusd": dot[uint8, int8](),

	"vandps": binaryOp(and[uint32]), "vorps": binaryOp(or[uint32]), "vxorps": binaryOp(xor[uint32]),
	"vpaddd": binaryOp(add[int32]), "vpaddq": binaryOp(add[int64]),
	"vpsubd": binaryOp(sub[int32]), "vpsubq": binaryOp(sub[int64]),
	"vpmulld": binaryOp(mul[int32]), "vpmullq": binaryOp(mul[int64]),
	"vpmuludq": binaryOp(func(x, y uint64) uint64 { return uint64(uint32(x)) * uint64(uint32(y)) }),
	"vpmaxsd":  binaryOp(larger[int32]), "vpmaxsq": binaryOp(larger[int64]),
	"vpmaxud": binaryOp(larger[uint32]), "vpmaxuq": binaryOp(larger[uint64]),
	"vpminsd": binaryOp(smaller[int32]), "vpminsq": binaryOp(smaller[int64]),
	"vpminud": binaryOp(smaller[uint32]), "vpminuq": binaryOp(smaller[uint64]),
	"vpsllvd": binaryOp(shiftLeft[uint32]), "vpsllvq": binaryOp(shiftLeft[uint64]),
	"vpsrlvd": binaryOp(shiftRight[uint32]), "vpsrlvq": binaryOp(shiftRight[uint64]),
	"vpslld": byImmediate(shiftLeft[uint32]), "vpsrld": byImmediate(shiftRight[uint32]), "vpsrad": byImmediate(shiftRight[int32]),
	"vpsravd": binaryOp(shiftRight[int32]), "vpsravq": binaryOp(shiftRight[int64]),

	"vcmpps": comparison[float32](floatPredicates...), "vcmppd": comparison[float64](floatPredicates...),
	"vpcmpd": comparison[int32](integerPredicates...), "vpcmpq": comparison[int64](integerPredicates...),
	"vpcmpud": comparison[uint32](integerPredicates...), "vpcmpuq": comparison[uint64](integerPredicates...),
	"vpcmpeqd": comparison[int32](equal), "vpcmpeqq": comparison[int64](equal),
	"vpcmpgtd": comparison[int32](greater), "vpcmpgtq": comparison[int64](greater),

	"vpmovzxbd": unary(convert[uint8, uint32]), "vpmovdb": unary(convert[uint32, uint8]),
	"vpmovzxwd": unary(convert[uint16, uint32]), "vpmovdw": unary(convert[uint32, uint16]),
	"vpmovsxbd": unary(convert[int8, int32]), "vpmovsxwd": unary(convert[int16, int32]),
	"vcvtph2ps": unary(fromHalf), "vcvtps2ph": toHalf(),
	"vpmovzxdq": unary(convert[uint32, uint64]), "vpmovsxdq": unary(convert[int32, int64]),
	"vcvtps2pd": unary(convert[float32, float64]), "vcvtpd2ps": unary(convert[float64, float32]),
	"vcvtdq2ps": unary(convert[int32, float32]), "vcvtdq2pd": unary(convert[int32, float64]),
	"vcvtqq2ps": unary(convert[int64, float32]), "vcvtqq2pd": unary(convert[int64, float64]),
	"vcvtudq2ps": unary(convert[uint32, float32]), "vcvtudq2pd": unary(convert[uint32, float64]),
	"vcvtuqq2ps": unary(convert[uint64, float32]), "vcvtuqq2pd": unary(convert[uint64, float64]),
	"vcvttps2dq": unary(truncate[float32, int32]), "vcvttpd2dq": unary(truncate[float64, int32]),
	"vcvttps2qq": unary(truncate[float32, int64]), "vcvttpd2qq": unary(truncate[float64, int64]),
	"vcvttps2udq": unary(truncate[float32, uint32]), "vcvttpd2udq": unary(truncate[float64, uint32]),
	"vcvttps2uqq": unary(truncate[float32, uint64]), "vcvttpd2uqq": unary(truncate[float64, uint64]),
}

var (
	integerPredicates = []int{equal, less, less | equal, 0, ^equal, ^less, greater, ^0}
	// The next sixteen differ only in the exceptions that they signal.
	floatPredicates = []int{
		equal, less, less | equal, unordered, ^equal, ^less, greater | unordered, ^unordered,
		equal | unordered, less | unordered, ^greater, 0, less | greater, greater | equal, greater, ^0}
)

func add[T number](x, y T) T             { return x + y }
func sub[T number](x, y T) T             { return x - y }
func mul[T number](x, y T) T             { return x * y }
func and[T integer](x, y T) T            { return x & y }
func or[T integer](x, y T) T             { return x | y }
func xor[T integer](x, y T) T            { return x ^ y }
func shiftLeft[T integer](x, y T) T      { return x << uint64(y) }
func shiftRight[T integer](x, y T) T     { return x >> uint64(y) }
func convert[From, To number](x From) To { return To(x) }

// larger and smaller give y if the two are equal or either is NaN.
func larger[T number](x, y T) T {
	if x > y {
		return x
	}
	return y
}

func smaller[T number](x, y T) T {
	if x < y {
		return x
	}
	return y
}

// products sums those of the narrow elements in a 32-bit lane.
func products[X, Y integer](o *operands, lane int) (sum int32) {
	n := 4 / sizeOf[X]()
	for i := lane * n; i < (lane+1)*n; i++ {
		sum += int32(at[X](o, 0, i)) * int32(at[Y](o, 1, i))
	}
	return sum
}

func dot[X, Y integer]() vectorOp {
	return byLane(func(o *operands, i int) int32 { return lanes[int32](o.old)[i] + products[X, Y](o, i) })
}

func broadcast[T integer]() vectorOp {
	return vectorOp{in: sizeOf[T](), out: sizeOf[T](), element: true, compute: func(result *vector, o *operands) {
		r, x := lanes[T](result), at[T](o, 0, 0)
		for i := range o.count {
			r[i] = x
		}
	}}
}

func expand[T integer]() vectorOp {
	return byLane(func(o *operands, i int) T { return at[T](o, 0, bits.OnesCount64(o.active&firstBits(i))) })
}

func insertByte() vectorOp {
	op := byLane(func(o *operands, i int) uint8 {
		if i == o.imm%16 {
			return at[uint8](o, 1, 0)
		}
		return at[uint8](o, 0, i)
	})
	op.element = true
	return op
}

func extractByte() vectorOp {
	op := byLane(func(o *operands, _ int) uint8 { return at[uint8](o, 0, o.imm%16) })
	op.single = true
	return op
}

func shuffle[T any](lane func(o *operands, i int) T) vectorOp {
	op := byLane(lane)
	op.shuffles = true
	return op
}

// unpack takes the elements of one half of each 16 bytes from two sources in turn.
func unpack[T uint8 | uint16](half int) vectorOp {
	block := 16 / sizeOf[T]()
	return shuffle(func(o *operands, i int) T { return at[T](o, i%2, i-i%block+(half*block+i%block)/2) })
}
