package workload

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// scheme is a precision that quantises the products of a program whose floats are F32.
type scheme struct {
	kinds  []string
	bits   int  // of weights that are compressed, or 0 if the activations are integers too
	blocks bool // as GGUF files hold them
}

var schemes = map[string]scheme{
	"int8": {kinds: []string{"mlp", "attn"}},
	"w8":   {kinds: []string{"gated"}, bits: 8},
	"w4":   {kinds: []string{"gated"}, bits: 4},
	"q8_0": {kinds: []string{"gated"}, bits: 8, blocks: true},
	"q4_0": {kinds: []string{"gated"}, bits: 4, blocks: true},
}

// GroupSize is how many compressed weights share a scale.
const GroupSize = 32

const (
	activationStep  = 1.0 / 31
	probabilityStep = 1.0 / 1023
	weightSpread    = 32 // the deviation of a weight's code

	// Peers round the activations to 8 bits before they meet compressed weights.
	compressedTolerance = 3e-2
	// A probability that falls on a tie may round either way.
	attentionTolerance = 1e-2
)

func (p *Program) quantise(x ID, t Type, step float64, zero int) ID {
	return p.add(Value{Op: Quantise, Type: t, Dims: p.dims(x), Args: []ID{x}, Step: step, Zero: zero})
}

// codes returns a leaf of integers that stand for normal numbers.
func (p *Program) codes(op Op, t Type, step, deviation float64, dims ...int) ID {
	return p.add(Value{Op: op, Type: t, Dims: dims, Step: step, fill: normal(0, deviation/step).then(t.nearest)})
}

// integerMLP has unsigned activations and signed weights with a scale for each column.
// Those scales are 1 over an odd number, and the input is in thirds of a step, so no value
// comes near a tie: all engines whose sums are exact get the same codes in every layer.
func (p *Program) integerMLP(sizes []int) ID {
	thirds := func(x float64) float64 { return math.Round(3*x/activationStep) * activationStep / 3 }
	x := p.quantise(p.add(Value{Op: Input, Dims: sizes[:2], fill: normal(0, 1).then(thirds)}), U8, activationStep, 128)
	for i, width := range sizes[2:] {
		divisor := weightSpread * math.Sqrt(float64(p.width(x)))
		w := p.codes(Weight, I8, 1, weightSpread, p.width(x), width)
		scales := p.add(Value{Op: Weight, Dims: []int{width}, fill: normal(divisor, divisor/20).then(func(q float64) float64 {
			return 1 / float64(int(q)|1)
		})})
		bias := p.codes(Weight, I32, activationStep, divisor/10, width)
		y := p.apply(Mul, p.apply(Add, p.matMul(p.apply(Dequantise, x), p.apply(Dequantise, w)), p.apply(Dequantise, bias)), scales)
		if i < len(sizes)-3 {
			y = p.quantise(y, U8, activationStep, 0)
		}
		result := p.Values[y]
		x = p.add(Value{Op: IntegerDense, Type: result.Type, Dims: result.Dims, Step: result.Step, Args: []ID{x, w, scales, bias}, Plain: &y})
	}
	return x
}

// integerAttention dequantises before each product, as a quantised ONNX file does.
func (p *Program) integerAttention(sizes []int) ID {
	p.tolerance = attentionTolerance
	input := func() ID { return p.codes(Input, I8, activationStep, 1, sizes...) }
	q, k, v := input(), input(), input()
	weights := p.quantise(p.attentionWeights(p.apply(Dequantise, q), p.apply(Dequantise, k)), U8, probabilityStep, 0)
	return p.fused(IntegerAttention, p.matMul(p.apply(Dequantise, weights), p.apply(Dequantise, v)), q, k, v)
}

// compressedProduct multiplies x by compressed weights.
func (p *Program) compressedProduct(x ID, width int) ID {
	p.tolerance = compressedTolerance
	bits, depth := p.scheme.bits, p.width(x)
	middle := float64(int(1) << (bits - 1))
	codes := p.add(Value{Op: Weight, Type: U8, Dims: []int{width, depth * bits / 8}, fill: func(r *rand.Rand) func() float64 {
		return func() (packed float64) {
			for range 8 / bits {
				packed = packed*2*middle + min(max(math.Round(middle+r.NormFloat64()*middle/3), 1), 2*middle-1)
			}
			return packed
		}
	}})
	step := 3 / middle / math.Sqrt(float64(depth))
	scales := p.add(Value{Op: Weight, Type: F16, Dims: []int{width, depth / GroupSize}, fill: normal(step, step/10)})
	weights := p.add(Value{Op: Decompress, Dims: []int{depth, width}, Args: []ID{codes, scales}, Bits: bits})
	y := p.fused(CompressedMatMul, p.matMul(x, weights), x, codes, scales)
	p.Values[y].Bits = bits
	if p.scheme.blocks {
		blocks := p.add(Value{Op: Weight, Type: U8, Dims: []int{width, depth / GroupSize * (2 + GroupSize*bits/8)},
			derive: func() []byte { return blocksOf(p.Values[codes].Data, p.Values[scales].Data, bits) }})
		y = p.fused(BlockMatMul, y, x, blocks)
		p.Values[y].Bits = bits
	}
	return y
}

// codeAt returns the i-th of the codes that some bytes pack.
func codeAt(packed []byte, i, bits int) byte {
	return packed[i*bits/8] >> (i * bits % 8) & (1<<bits - 1)
}

// blocksOf returns the same weights as Q8_0 or Q4_0.
func blocksOf(codes, scales []byte, bits int) (blocks []byte) {
	for group := range slices.Chunk(codes, GroupSize*bits/8) {
		blocks, scales = append(blocks, scales[:2]...), scales[2:]
		for i, code := range group {
			if bits == 8 {
				blocks = append(blocks, code-128)
			} else {
				blocks = append(blocks, codeAt(group, i, bits)|codeAt(group, i+GroupSize/2, bits)<<4)
			}
		}
	}
	return blocks
}

func (s *scheme) checkDepths(depths ...int) error {
	if s != nil && slices.ContainsFunc(depths, func(n int) bool { return n%GroupSize != 0 }) {
		return fmt.Errorf("groups of %d weights do not divide the widths %v", GroupSize, depths)
	}
	return nil
}

// decompressInto is the reference's rule.
func (p *Program) decompressInto(v *Value, out []float64, args [][]float64) {
	depth, width := v.Dims[0], v.Dims[1]
	for i := range out {
		at := i%width*depth + i/width
		out[i] = float64(int(codeAt(p.Values[v.Args[0]].Data, at, v.Bits))-1<<(v.Bits-1)) * args[1][at/GroupSize]
	}
}
