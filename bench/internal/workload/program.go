package workload

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/layouts"
)

// Op says how a value is computed. The Python peers read the same names.
type Op string

// The leaves.
const (
	Input  Op = "input"  // passed with every call
	Weight Op = "weight" // constant, unless the program trains it
	State  Op = "state"  // of the optimiser
	Scalar Op = "scalar" // Number
)

// The primitive operations. Operands broadcast as in NumPy.
const (
	Add        Op = "add"
	Sub        Op = "sub"
	Mul        Op = "mul"
	Div        Op = "div"
	Sqrt       Op = "sqrt"
	Tanh       Op = "tanh"
	Sigmoid    Op = "sigmoid"
	ReLU       Op = "relu"
	ReLUGrad   Op = "relu_grad"   // the first operand where the second is positive, else 0
	GELU       Op = "gelu"        // the exact one, with erf
	Positive   Op = "positive"    // 1 where the operand is, else 0
	ArgMax     Op = "arg_max"     // over the last axis; the first of equals
	Softmax    Op = "softmax"     // over the last axis
	RowMean    Op = "row_mean"    // over the last axis, which stays with size 1
	Sum        Op = "sum"         // over the one axis in Axes
	MeanSquare Op = "mean_square" // over all axes
	Reshape    Op = "reshape"
	Transpose  Op = "transpose"   // by the permutation Axes
	Slice      Op = "slice"       // of a matrix, from the position Axes on
	Pad        Op = "pad"         // a matrix, with a zero on every side
	Concat     Op = "concat"      // of the rows of matrices
	MatMul     Op = "matmul"      // of the last two axes; the others are a batch
	Conv       Op = "conv"        // NHWC images, HWIO filters, bias
	MaxPool    Op = "max_pool"    // of NHWC images
	MeanPool   Op = "mean_pool"   // of all the pixels of each image
	Gather     Op = "gather"      // rows, ids
	ScatterSum Op = "scatter_sum" // rows, ids
)

// The primitive operations on integer codes.
const (
	Quantise   Op = "quantise"   // to the nearest code, by the result's Step and Zero
	Dequantise Op = "dequantise" // by the operand's Step and Zero
	// Decompress gives weights [in,out] from codes and scales that have a row for each output.
	// Codes have Bits each, the first of them lowest in a byte, and the middle one stands for 0.
	Decompress Op = "decompress"
)

// The gradients of operations on images. Their second operand is the gradient of the result.
const (
	ConvImageGrad  Op = "conv_image_grad"  // the first is the filters
	ConvFilterGrad Op = "conv_filter_grad" // the first is the images
	MaxPoolGrad    Op = "max_pool_grad"    // likewise
)

// The fused operations. An engine that lacks one computes Value.Plain instead.
const (
	Dense     Op = "dense"      // x, weights [in,out], bias
	DenseReLU Op = "dense_relu" // the same
	SiLU      Op = "silu"
	SwiGLU    Op = "swiglu"     // SiLU of the first operand, times the second
	RMSNorm   Op = "rms_norm"   // x, scale; Number is epsilon
	LayerNorm Op = "layer_norm" // x, and maybe scale and shift; Number is epsilon
	Attention Op = "attention"  // queries, keys, values, each [batch,heads,sequence,size]

	SplineLayer Op = "spline_layer" // x; GoMLX's KAN layer, which finds its weights under Name

	IntegerDense     Op = "integer_dense"     // codes of x and of weights, their columns' scales, I32 bias; a result of U8 is quantised
	IntegerAttention Op = "integer_attention" // codes of queries, keys and values
	CompressedMatMul Op = "compressed_matmul" // x, and the operands of Decompress
	BlockMatMul      Op = "block_matmul"      // x, and weights in blocks of Q8_0 or Q4_0
)

// ID is a position in a Program's Values.
type ID int

// Value is one tensor of a program.
type Value struct {
	ID     ID
	Op     Op
	Type   Type
	Dims   []int
	Args   []ID
	Axes   []int
	Number float64
	Name   string // in GoMLX's store, if a layer of its own is to find it
	Plain  *ID    // the same value in simpler operations, if Op is fused

	Side, Stride int // of a window that slides over images
	Groups       int // of a convolution: 1, or its channels if it is depthwise

	Step float64 // an integer code stands for (code − Zero) × Step
	Zero int
	Bits int // of compressed weights

	Data   []byte `json:"-"` // after Program.Generate
	fill   filler
	derive func() []byte // in place of fill, if the leaf is another form of earlier ones
}

// Size returns the number of elements.
func (v *Value) Size() int { return layouts.Product(v.Dims) }

// HasData reports whether v is a leaf whose elements Generate makes.
func (v *Value) HasData() bool { return v.Op == Input || v.Op == Weight || v.Op == State }

// Update gives a weight or state the value that it has in the next call.
type Update struct{ Leaf, Next ID }

// Program is a workload. Its first value is the input that changes between calls.
//
// A program with Updates trains its weights with Adam, and Output is its loss. An
// engine may use its own gradients and optimiser in place of Updates.
type Program struct {
	Spec      string
	Precision Type
	Values    []*Value
	Output    ID
	Updates   []Update
	Adam      Adam

	scheme    *scheme // nil unless the program is quantised
	tolerance float64 // the largest error of a right result
}

// Trains reports whether a call changes the weights.
func (p *Program) Trains() bool { return len(p.Updates) > 0 }

// Has reports whether any value has an operation.
func (p *Program) Has(op Op) bool {
	return slices.ContainsFunc(p.Values, func(v *Value) bool { return v.Op == op })
}

// Results returns the output, and then the next value of each update.
func (p *Program) Results() []ID {
	ids := []ID{p.Output}
	for _, u := range p.Updates {
		ids = append(ids, u.Next)
	}
	return ids
}

// Rules say how an engine whose tensors have type T computes each operation.
type Rules[T any] map[Op]func(v *Value, args []T) T

// Translate applies the rules once to each value that the results need, and
// returns the results.
func Translate[T any](p *Program, rules Rules[T], results ...ID) ([]T, error) {
	done := map[ID]T{}
	var visit func(ids []ID) ([]T, error)
	visit = func(ids []ID) ([]T, error) {
		tensors := make([]T, len(ids))
		for i, id := range ids {
			v := p.Values[id]
			for rules[v.Op] == nil && v.Plain != nil {
				v = p.Values[*v.Plain]
			}
			if rules[v.Op] == nil {
				return nil, fmt.Errorf("the benchmark has no %s for this engine", v.Op)
			}
			if _, ok := done[v.ID]; !ok {
				args, err := visit(v.Args)
				if err != nil {
					return nil, err
				}
				done[v.ID] = rules[v.Op](v, args)
			}
			tensors[i] = done[v.ID]
		}
		return tensors, nil
	}
	return visit(results)
}
