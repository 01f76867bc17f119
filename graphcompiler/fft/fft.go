// Package fft adds discrete Fourier transforms to a graph. Like package nn, it
// only builds nodes, and a bad call returns a node that carries the error.
//
// A transform covers the last axes of its operand, one for each of the lengths.
// Lines of any length take O(n log n) time, and are computed in float64.
package fft

import (
	"slices"
	"sync"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/layouts"
)

// Forward returns the coefficients Σ x[j] e^(−2πijk/n) of a complex tensor.
func Forward(x *graph.Node, lengths ...int) *graph.Node { return kind{name: "fft"}.build(x, lengths) }

// Inverse undoes Forward, so it divides by the lengths.
func Inverse(x *graph.Node, lengths ...int) *graph.Node {
	return kind{name: "inverse fft", inverse: true}.build(x, lengths)
}

// ForwardReal is Forward for Float32 or Float64. Along the last axis it returns the
// first n/2 + 1 coefficients, of which the others are conjugates.
func ForwardReal(x *graph.Node, lengths ...int) *graph.Node {
	return kind{name: "real fft", real: true}.build(x, lengths)
}

// InverseReal undoes ForwardReal of the same lengths. It ignores the imaginary
// parts that would be zero for any real signal.
func InverseReal(x *graph.Node, lengths ...int) *graph.Node {
	return kind{name: "inverse real fft", inverse: true, real: true}.build(x, lengths)
}

type kind struct {
	name          string
	inverse, real bool
}

// sides returns how many elements a transform of some length reads and writes.
func (k kind) sides(length int) (in, out int) {
	switch {
	case !k.real:
		return length, length
	case k.inverse:
		return length/2 + 1, length
	}
	return length, length/2 + 1
}

func (k kind) build(x *graph.Node, lengths []int) *graph.Node {
	if bad := graph.Failed(x); bad != nil {
		return bad
	}
	args, t, first := []*graph.Node{x}, x.Shape.DType, x.Shape.Rank()-len(lengths)
	switch takesReals := k.real && !k.inverse; {
	case takesReals && !graph.OpComplex.Accepts(t), !takesReals && !t.Is(layouts.Complex):
		return graph.Errorf(k.name, args, "not defined for %v", t)
	case len(lengths) == 0 || first < 0 || slices.Min(lengths) < 1 || slices.Max(lengths) > maxLength:
		return graph.Errorf(k.name, args, "lengths %v should be from 1 to %d, one for each of some last axes", lengths, maxLength)
	}
	last, want := len(lengths)-1, slices.Clone(lengths)
	if want[last], _ = k.sides(lengths[last]); !slices.Equal(x.Shape.Dims[first:], want) {
		return graph.Errorf(k.name, args, "lengths %v need the last dimensions to be %v", lengths, want)
	}
	if !k.inverse {
		x = k.along(x, first+last, lengths[last])
	}
	for a, length := range lengths[:last] {
		x = kind{name: k.name, inverse: k.inverse}.along(x, first+a, length)
	}
	if k.inverse {
		x = k.along(x, first+last, lengths[last])
	}
	return x
}

// along transforms one axis, with a task for each line.
func (k kind) along(x *graph.Node, axis, length int) *graph.Node {
	if x.Err() != nil {
		return x
	}
	part := x.Shape.DType.Real()
	result := layouts.NewShape(graph.OpComplex.Result(part), x.Shape.Dims...)
	if _, result.Dims[axis] = k.sides(length); k.real && k.inverse {
		result.DType = part
	}
	p := &pass{kind: k, length: length, inner: layouts.Product(result.Dims[axis+1:])}
	r := graph.Routine{Name: k.name, Results: []layouts.Shape{result}, Tasks: result.Size() / result.Dims[axis], Cycles: cycles(length),
		Run: func(results, args [][]byte, line int) error { return run[float64](p, results[0], args[0], line) }}
	if part == layouts.Float32 {
		r.Run = func(results, args [][]byte, line int) error { return run[float32](p, results[0], args[0], line) }
	}
	return x.Graph().Invoke(r, x)[0]
}

// pass is the transform of one axis, whose elements lie inner apart. A real one is always the last.
type pass struct {
	kind
	length, inner int
	plans         sync.Pool
}

func run[F float32 | float64](p *pass, result, operand []byte, line int) error {
	t, _ := p.plans.Get().(*plan)
	if t == nil {
		t = newPlan(p.length, p.real)
	}
	defer p.plans.Put(t)
	in, out := p.sides(p.length)
	to, from, step := layouts.Elements[F](result), layouts.Elements[F](operand), 2*p.inner
	start := func(count int) int { return 2 * (line/p.inner*count*p.inner + line%p.inner) }
	divisor := 1.0
	if p.inverse {
		divisor = float64(p.length)
	}

	if p.real && !p.inverse {
		for i, x := range from[line*in:][:in] {
			t.signal[i] = float64(x)
		}
		t.forwardReal()
	} else {
		for i, at := 0, start(in); i < in; i, at = i+1, at+step {
			t.values[i] = complex(float64(from[at]), float64(from[at+1]))
		}
		if p.real {
			t.inverseReal()
			for i, x := range t.signal {
				to[line*out+i] = F(x / divisor)
			}
			return nil
		}
		t.transform(p.inverse)
	}
	for i, at := 0, start(out); i < out; i, at = i+1, at+step {
		to[at], to[at+1] = F(real(t.values[i])/divisor), F(imag(t.values[i])/divisor)
	}
	return nil
}
