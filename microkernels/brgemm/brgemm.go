package brgemm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kiln/kiln/internal/microkernels/gemm"
	"github.com/kiln/kiln/internal/microkernels/targets"
	"github.com/kiln/kiln/layouts"
)

// Factor is an element of A or B. The two have one float type, or are bytes of any signs.
// Floats are summed as float32. Bytes are summed exactly as int32, which wraps.
type Factor interface {
	float32 | layouts.BF16 | layouts.F16 | int8 | uint8
}

// Result is an element of C. A float32 becomes one by rounding to nearest even, and an integer saturates.
type Result interface{ Factor | int32 }

// Config describes a product. Matrices are row-major.
type Config struct {
	// M, N and K are the sizes: each A is M×K, each B is K×N, and C is M×N. Any may be 0.
	M, N, K int
	// Batch is the most terms in one sum. The default is 1. Batch × K may be up to 2²⁰.
	Batch int
	// LDA, LDB and LDC are the elements from one row to the next. The default is a row's length.
	LDA, LDB, LDC int
	// TransposedB says that Pack is given each B as N rows of K.
	TransposedB bool
	// Accumulate adds C to the sum, before the epilogue. Otherwise C is only written.
	// It needs a float C for float factors, and an int32 C for bytes.
	Accumulate bool
	// Epilogue is applied to the sum in order, in float32.
	Epilogue []Step
	// ISA caps the instruction set, as the isa option of package backend does. KILN_OPTIONS is not read.
	ISA string
}

// maxDepth bounds Batch × K, for which a kernel may keep a copy of a few rows.
const maxDepth = 1 << 20

// Kernel is a generated product. Many goroutines may use one at once.
type Kernel[A, B Factor, C Result] struct {
	code                *gemm.Kernel
	isa                 string
	spanA, spanB, spanC int
	spans               []int // of the epilogue's operands
}

// New generates a product of As and Bs into Cs.
func New[A, B Factor, C Result](config Config) (*Kernel[A, B, C], error) {
	s, err := config.spec(layouts.DTypeOf[A](), layouts.DTypeOf[B](), layouts.DTypeOf[C]())
	t := targets.Best(config.ISA)
	k := &Kernel[A, B, C]{isa: t.Description().Name}
	if err == nil {
		k.code, err = gemm.Compile(s, t.Description(), t)
	}
	if err != nil {
		return nil, fmt.Errorf("brgemm: %v[%d,%d] × %v[%d,%d] → %v: %w", s.A, s.M, s.K, s.B, s.K, s.N, s.C, err)
	}
	k.spanA, k.spanB, k.spanC = gemm.Span(s.M, s.K, s.LDA, 1), s.SpanOfB(), gemm.Span(s.M, s.N, s.LDC, 1)
	for _, step := range s.Epilogue {
		if step.Strides != nil {
			k.spans = append(k.spans, gemm.Span(s.M, s.N, step.Strides[0], step.Strides[1]))
		}
	}
	return k, nil
}

// ISA returns the name of the instruction set that the kernel was generated for.
func (k *Kernel[A, B, C]) ISA() string { return k.isa }

// spec fills in the defaults, and says what is wrong.
func (c Config) spec(a, b, result layouts.DType) (gemm.Spec, error) {
	rowsOfB, columnsOfB := c.K, c.N
	if c.TransposedB {
		rowsOfB, columnsOfB = c.N, c.K
	}
	s := gemm.Spec{A: a, B: b, C: result, M: c.M, N: c.N, K: c.K, Batch: cmp.Or(c.Batch, 1),
		LDA: cmp.Or(c.LDA, c.K), LDB: cmp.Or(c.LDB, columnsOfB), LDC: cmp.Or(c.LDC, c.N), TransposedB: c.TransposedB, Accumulate: c.Accumulate}
	switch {
	case a != b && (a.Is(layouts.Float) || b.Is(layouts.Float)):
		return s, errors.New("the factors need one float type, or must both be bytes")
	case min(s.M, s.N, s.K, s.Batch) < 0:
		return s, fmt.Errorf("a size, or the Batch of %d, is negative", s.Batch)
	case max(s.K, 1) > maxDepth/s.Batch:
		return s, fmt.Errorf("the Batch of %d times K is over the limit of %d", s.Batch, maxDepth)
	case s.Accumulate && result != s.Sum() && (a.Is(layouts.Integer) || result.Is(layouts.Integer)):
		return s, fmt.Errorf("a sum of %v cannot accumulate in %v", s.Sum(), result)
	case c.ISA != "" && !slices.Contains(targets.Names(), c.ISA):
		return s, fmt.Errorf("ISA %q is not one of %s", c.ISA, strings.Join(targets.Names(), ", "))
	}
	for _, m := range []struct {
		name                  string
		rows, columns, stride int
	}{{"LDA", s.M, s.K, s.LDA}, {"LDB", rowsOfB, columnsOfB, s.LDB}, {"LDC", s.M, s.N, s.LDC}} {
		if m.stride < m.columns {
			return s, fmt.Errorf("%s is %d, less than a row of %d", m.name, m.stride, m.columns)
		}
		if max(m.stride, 1) > layouts.MaxElements/max(m.rows, 1) {
			return s, fmt.Errorf("%d rows with an %s of %d are over the limit of %d elements", m.rows, m.name, m.stride, layouts.MaxElements)
		}
	}
	for i, step := range c.Epilogue {
		internal, ok := step.on(s.LDC)
		if !ok {
			return s, fmt.Errorf("step %d of the epilogue, or its operand, is none of this package's", i)
		}
		s.Epilogue = append(s.Epilogue, internal)
	}
	return s, nil
}
