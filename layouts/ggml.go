package layouts

// GGML returns the block format of GGUF files that has this name, such as "Q4_K", or nil.
func GGML(name string) *BlockFormat {
	kScale, kOffset := half(0).times(sixBits(4, 0)), half(2).times(sixBits(8, 4)).negated()
	return map[string]*BlockFormat{
		"Q4_0": {Bytes: 18, Scale: half(0), Codes: integers(32, 8, bitsAt(2, 4, 16))},
		"Q4_1": {Bytes: 20, Scale: half(0), Offset: half(2), Codes: integers(32, 0, bitsAt(4, 4, 16))},
		"Q5_0": {Bytes: 22, Scale: half(0), Codes: integers(32, 16, bitsAt(6, 4, 16), bitsAt(2, 1, 1))},
		"Q5_1": {Bytes: 24, Scale: half(0), Offset: half(2), Codes: integers(32, 0, bitsAt(8, 4, 16), bitsAt(4, 1, 1))},
		"Q8_0": {Bytes: 34, Scale: half(0), Codes: signedBytes(32, 2)},
		"IQ4_NL": {Bytes: 18, Scale: half(0), Codes: integers(32, 0, bitsAt(2, 4, 16)),
			Levels: []float32{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}},
		"Q2_K": {Bytes: 84, Codes: integers(256, 0, bitsAt(16, 2, 32)),
			Scale:  half(80).times(integers(16, 0, bitsAt(0, 4, 16))),
			Offset: half(82).times(integers(16, 0, Field{Bit: 4, Width: 4, Run: 16})).negated()},
		"Q3_K": {Bytes: 110, Codes: integers(256, 4, bitsAt(32, 2, 32), bitsAt(0, 1, 32)),
			Scale: half(108).times(integers(16, 32, bitsAt(96, 4, 8), bitsAt(104, 2, 4)))},
		"Q4_K": {Bytes: 144, Scale: kScale, Offset: kOffset, Codes: integers(256, 0, bitsAt(16, 4, 32))},
		"Q5_K": {Bytes: 176, Scale: kScale, Offset: kOffset, Codes: integers(256, 0, bitsAt(48, 4, 32), bitsAt(16, 1, 32))},
		"Q6_K": {Bytes: 210, Scale: half(208).times(signedBytes(16, 192)), Codes: integers(256, 32, bitsAt(0, 4, 64), bitsAt(128, 2, 32))},
		"Q8_K": {Bytes: 292, Scale: Factor{DType: Float32}, Codes: signedBytes(256, 4)},
	}[name]
}

func integers(count, zero int, fields ...Field) Integers {
	return Integers{Count: count, Parts: [][]Field{fields}, Zero: zero}
}

func bitsAt(at, width, run int) Field { return Field{At: at, Width: width, Run: run} }

func signedBytes(count, at int) Integers {
	return integers(count, 0, Field{At: at, Width: 8, Run: count, Signed: true})
}

func half(at int) Factor { return Factor{DType: Float16, At: at} }

func (f Factor) times(runs Integers) Factor { f.Runs = runs; return f }

func (f Factor) negated() Factor { f.Negated = true; return f }

// sixBits is eight integers, four of which have bytes of their own. The others
// have a nibble from byte 12 on, and the two bits that those bytes leave.
func sixBits(at, nibble int) Integers {
	return Integers{Count: 8, Parts: [][]Field{
		{bitsAt(at, 6, 4)},
		{{At: 12, Bit: nibble, Width: 4, Run: 4}, {At: at, Bit: 6, Width: 2, Run: 4}},
	}}
}
