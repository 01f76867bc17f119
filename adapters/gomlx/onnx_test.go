package gomlx_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kiln/kiln/backend"
)

const onnxDepth, onnxWidth = 192, 120

// onnxCase is one way to run a model.
type onnxCase struct {
	*testing.T
	*onnxModel
	rows      int
	config    string
	constants bool
}

// eachONNXCase runs a test with few rows and many, and with weights held in each way.
func eachONNXCase(t *testing.T, test func(c onnxCase)) {
	for i, c := range []onnxCase{
		{rows: 1, constants: true}, {rows: 23, constants: true}, {rows: 23, config: "isa=avx2", constants: true},
		{rows: 1}, {rows: 23}, {rows: 5, config: "frozen"},
	} {
		t.Run(fmt.Sprintf("%d rows,constants=%v,%s", c.rows, c.constants, c.config), func(t *testing.T) {
			c.T, c.onnxModel = t, &onnxModel{Rand: rand.New(rand.NewPCG(5, uint64(i)))}
			test(c)
		})
	}
}

// sums returns x × w for each row of x, given the numbers at their places in row-major order.
func (c onnxCase) sums(x, w func(i int) float64) []float64 {
	sums := make([]float64, c.rows*onnxWidth)
	for i := range sums {
		for k := range onnxDepth {
			sums[i] += x(i/onnxWidth*onnxDepth+k) * w(k*onnxWidth+i%onnxWidth)
		}
	}
	return sums
}

func less[T onnxElement](codes []T, zeros ...T) func(int) float64 {
	return func(i int) float64 { return float64(codes[i]) - float64(zeros[i%len(zeros)]) }
}

func expectWithin[T onnxElement](c onnxCase, got []T, tolerance float64, want func(i int) float64) {
	c.Helper()
	if len(got) != c.rows*onnxWidth {
		c.Fatalf("there are %d results", len(got))
	}
	for i, x := range got {
		if !(math.Abs(float64(x)-want(i)) <= tolerance) {
			c.Fatalf("result %d is %v, want %v", i, x, want(i))
		}
	}
}

// expectIntegerKernel checks that the product is of integers, that the weights stay in 16 bits
// at most (as the dots of AVX2 take them), and that no sum is stored on its way to the output.
func (c onnxCase) expectIntegerKernel(stats backend.Stats) {
	c.Helper()
	if stats.IntegerDots != 1 || stats.WeightBytes > 3*onnxDepth*onnxWidth {
		c.Errorf("the statistics are %+v", stats)
	}
	if c.constants && c.rows > 1 && stats.ArenaBytes >= 2*c.rows*onnxDepth+4*c.rows*onnxWidth {
		c.Errorf("the sums go through memory: %+v", stats)
	}
}

// A code is right if it is the nearest to a number that is off by a few roundings.
const codeTolerance = 0.5 + 1e-4

func clamped(x, least, most float64) float64 { return min(max(x, least), most) }

func TestONNXMatMulInteger(t *testing.T) {
	eachONNXCase(t, func(c onnxCase) {
		m := c.onnxModel
		x, w, zeros := drawn[uint8](m, c.rows*onnxDepth, 0, 255), drawn[int8](m, onnxDepth*onnxWidth, -128, 127), drawn[int8](m, onnxWidth, -9, 9)
		m.node("MatMulInteger", nil, "x", initializer(m, w, onnxDepth, onnxWidth), onnxScalar[uint8](m, 7), initializer(m, zeros, onnxWidth))
		got, stats := runONNX[uint8, int32](c.T, m, c.config, c.constants, x, c.rows, onnxDepth)
		want := c.sums(less(x, 7), less(w, zeros...))
		expectWithin(c, got, 0, func(i int) float64 { return want[i] })
		c.expectIntegerKernel(stats)
	})
}

func TestONNXQLinearMatMul(t *testing.T) {
	eachONNXCase(t, func(c onnxCase) {
		m := c.onnxModel
		x, w, scales := drawn[uint8](m, c.rows*onnxDepth, 0, 255), drawn[uint8](m, onnxDepth*onnxWidth, 0, 255), drawn[float32](m, onnxWidth, 1e-3, 3e-3)
		m.node("QLinearMatMul", nil, "x", onnxScalar[float32](m, 0.03), onnxScalar[uint8](m, 120), initializer(m, w, onnxDepth, onnxWidth),
			initializer(m, scales, onnxWidth), onnxScalar[uint8](m, 131), onnxScalar[float32](m, 0.07), onnxScalar[uint8](m, 99))
		got, stats := runONNX[uint8, uint8](c.T, m, c.config, c.constants, x, 1, c.rows, onnxDepth)
		sums := c.sums(less(x, 120), less(w, 131))
		expectWithin(c, got, codeTolerance, func(i int) float64 { return clamped(sums[i]*0.03*float64(scales[i%onnxWidth])/0.07+99, 0, 255) })
		c.expectIntegerKernel(stats)
	})
}

// The forms in which ONNX Runtime's static quantiser writes a dense layer.
func TestONNXDequantiseMultiplyQuantise(t *testing.T) {
	for _, op := range []string{"MatMul", "Gemm"} {
		t.Run(op, func(t *testing.T) {
			eachONNXCase(t, func(c onnxCase) {
				m := c.onnxModel
				x, w, bias := drawn[int8](m, c.rows*onnxDepth, -128, 127), drawn[int8](m, onnxDepth*onnxWidth, -127, 127), drawn[int32](m, onnxWidth, -9e4, 9e4)
				scales, zeros := drawn[float32](m, onnxWidth, 1e-3, 3e-3), make([]int8, onnxWidth)
				byChannel := func(codes string, axis int, zeros ...string) string {
					return m.node("DequantizeLinear", map[string]int{"axis": axis}, append([]string{codes, initializer(m, scales, onnxWidth)}, zeros...)...)
				}
				left := m.node("DequantizeLinear", nil, "x", onnxScalar[float32](m, 0.75), onnxScalar[int8](m, -3))
				offsets, weight, dims := byChannel(initializer(m, bias, onnxWidth), 0), less(w, 0), []int{c.rows, onnxDepth}
				var y string
				if op == "Gemm" {
					right := byChannel(initializer(m, w, onnxWidth, onnxDepth), 0, initializer(m, zeros, onnxWidth))
					y = m.node(op, map[string]int{"transB": 1}, left, right, offsets)
					weight = func(i int) float64 { return float64(w[i%onnxWidth*onnxDepth+i/onnxWidth]) }
				} else {
					right := byChannel(initializer(m, w, onnxDepth, onnxWidth), 1, initializer(m, zeros, onnxWidth))
					y, dims = m.node("Add", nil, m.node(op, nil, left, right), offsets), []int{1, c.rows, onnxDepth}
				}
				m.node("QuantizeLinear", nil, m.node("Relu", nil, y), onnxScalar[float32](m, 1.3), onnxScalar[int8](m, -101))
				got, stats := runONNX[int8, int8](c.T, m, c.config, c.constants, x, dims...)
				sums := c.sums(less(x, -3), weight)
				expectWithin(c, got, codeTolerance, func(i int) float64 {
					return clamped((sums[i]*0.75+float64(bias[i%onnxWidth]))*float64(scales[i%onnxWidth])/1.3-101, -101, 127)
				})
				// One row and weights that lie along the depth, and may change, make a sum of products in i32.
				if op == "MatMul" || c.rows > 1 || c.constants {
					c.expectIntegerKernel(stats)
				}
			})
		})
	}
}

// The form in which ONNX Runtime's dynamic quantiser writes one.
func TestONNXDynamicQuantizeLinear(t *testing.T) {
	eachONNXCase(t, func(c onnxCase) {
		m := c.onnxModel
		x, w := drawn[float32](m, c.rows*onnxDepth, -1, 3), drawn[int8](m, onnxDepth*onnxWidth, -127, 127)
		scales, bias := drawn[float32](m, onnxWidth, 1e-3, 3e-3), drawn[float32](m, onnxWidth, -1, 1)
		codes := m.node("DynamicQuantizeLinear", nil, "x")
		m.Node[0].Output = append(m.Node[0].Output, "step", "zero")
		y := m.node("MatMulInteger", nil, codes, initializer(m, w, onnxDepth, onnxWidth), "zero", initializer(m, make([]int8, onnxWidth), onnxWidth))
		y = m.node("Cast", map[string]int{"to": int(onnxType[float32]())}, y)
		m.node("Add", nil, m.node("Mul", nil, y, m.node("Mul", nil, "step", initializer(m, scales, onnxWidth))), initializer(m, bias, onnxWidth))
		got, stats := runONNX[float32, float32](c.T, m, c.config, c.constants, x, 1, c.rows, onnxDepth)
		step := (slices.Max(x) - slices.Min(x)) / 255
		zero := math.RoundToEven(float64(-slices.Min(x) / step))
		sums := c.sums(func(i int) float64 { return clamped(math.RoundToEven(float64(x[i]/step)), -zero, 255-zero) }, less(w, 0))
		expectWithin(c, got, 1e-5, func(i int) float64 { return sums[i]*float64(step*scales[i%onnxWidth]) + float64(bias[i%onnxWidth]) })
		c.expectIntegerKernel(stats)
	})
}

func TestONNXMatMulNBits(t *testing.T) {
	for _, f := range []struct {
		bits, group int
		zeros       bool
	}{{4, 32, false}, {4, 64, true}, {4, 128, true}, {8, 32, false}, {2, 32, true}} {
		t.Run(fmt.Sprintf("%+v", f), func(t *testing.T) {
			eachONNXCase(t, func(c onnxCase) {
				m, groups := c.onnxModel, (onnxDepth+f.group-1)/f.group
				rowBytes, zeroBytes := groups*f.group*f.bits/8, (groups*f.bits+7)/8
				x, scales := drawn[float32](m, c.rows*onnxDepth, -1, 1), drawn[float32](m, onnxWidth*groups, 0, 1/float64(int(1)<<f.bits))
				codes, zeros := drawn[uint8](m, onnxWidth*rowBytes, 0, 255), drawn[uint8](m, onnxWidth*zeroBytes, 0, 255)
				inputs := []string{"x", initializer(m, codes, onnxWidth, groups, rowBytes/groups), initializer(m, scales, len(scales))}
				if f.zeros {
					inputs = append(inputs, initializer(m, zeros, len(zeros)))
				}
				m.node("MatMulNBits", map[string]int{"K": onnxDepth, "N": onnxWidth, "bits": f.bits, "block_size": f.group}, inputs...)
				m.Node[0].Domain = "com.microsoft"
				got, stats := runONNX[float32, float32](c.T, m, c.config, c.constants, x, 1, c.rows, onnxDepth)
				field := func(row []uint8, i int) int { return int(row[i*f.bits/8]) >> (i * f.bits % 8) & (1<<f.bits - 1) }
				want := c.sums(less(x, 0), func(i int) float64 {
					k, n, zero := i/onnxWidth, i%onnxWidth, 1<<(f.bits-1)
					if f.zeros {
						zero = field(zeros[n*zeroBytes:], k/f.group)
					}
					return float64(field(codes[n*rowBytes:], k)-zero) * float64(scales[n*groups+k/f.group])
				})
				expectWithin(c, got, 2e-5, func(i int) float64 { return want[i] })
				// Panels pad the columns, and each group has a scale and maybe a zero point.
				stored := len(codes) + 8*len(scales)
				if onnxDepth%f.group != 0 { // onnx-gomlx gives each code a byte
					stored += len(codes)
				}
				if 4*stats.WeightBytes > 5*stored || stats.ArenaBytes > 4*len(x)+stored {
					c.Errorf("the weights of %d bytes do not stay compressed: %+v", stored, stats)
				}
			})
		})
	}
}
