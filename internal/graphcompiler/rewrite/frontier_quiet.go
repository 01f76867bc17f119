package rewrite

import (
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/layouts"
)

// isQuiet proves that an inactive vertex sends only neutral messages, and that one which
// also receives only those keeps its state. It uses only identities that hold for all values.
func isQuiet(f *plan.Frontier) bool {
	q := quiet{f, map[*plan.Term]*plan.Term{}}
	for _, s := range f.Messages {
		if !isBits(q.term(s.Term.Args[1]), s.Combiner.Neutral(s.Term.DType)) {
			return false
		}
	}
	return !slices.ContainsFunc(f.Updates, func(s plan.Store) bool {
		return !same(q.term(s.Term), q.term(readTerm(s.To.Value, plan.VertexAxis)))
	})
}

// quiet simplifies terms for an inactive vertex that no message reaches.
type quiet struct {
	*plan.Frontier
	known map[*plan.Term]*plan.Term
}

func (q quiet) term(t *plan.Term) *plan.Term {
	if q.known[t] == nil {
		q.known[t] = q.compute(t)
	}
	return q.known[t]
}

func (q quiet) compute(t *plan.Term) *plan.Term {
	if t.Kind == plan.Read && t.From.Strides[plan.VertexAxis] == 1 {
		if t.From.Value == q.Mask {
			return scalarTerm(layouts.Bool, 0)
		}
		if i := slices.IndexFunc(q.Messages, func(s plan.Store) bool { return s.To.Value == t.From.Value }); i >= 0 {
			return scalarTerm(t.DType, q.Messages[i].Combiner.Neutral(t.DType))
		}
	}
	if t.Kind != plan.Apply {
		return t
	}
	args := make([]*plan.Term, len(t.Args))
	for i, arg := range t.Args {
		args[i] = q.term(arg)
	}
	if simpler := identityOf(t.Op, t.DType, args); simpler != nil {
		return simpler
	}
	return applied(t.Op, t.DType, args...)
}

// identityOf returns a simpler term for an op, or nil.
func identityOf(op graph.Op, t layouts.DType, args []*plan.Term) *plan.Term {
	x, y := args[0], args[len(args)-1]
	exact := !x.DType.Is(layouts.Float) // with no NaN and one zero
	switch op {
	case graph.OpSelect:
		if isBits(x, 0) || same(args[1], y) {
			return y
		} else if x.Kind == plan.Scalar {
			return args[1]
		}
	case graph.OpConvert:
		if isBits(x, 0) {
			return scalarTerm(t, 0)
		}
	case graph.OpNot:
		if t == layouts.Bool && x.Kind == plan.Scalar {
			return scalarTerm(t, 1-x.Bits)
		}
	case graph.OpLess:
		if same(x, y) || isBits(x, graph.OpMin.Neutral(x.DType)) || isBits(y, graph.OpMax.Neutral(x.DType)) {
			return scalarTerm(t, 0)
		}
	case graph.OpNotEqual:
		if same(x, y) && (exact || isBits(x, 0)) {
			return scalarTerm(t, 0)
		}
	case graph.OpSub:
		if isBits(y, 0) {
			return x
		}
	case graph.OpAdd, graph.OpMul, graph.OpMin, graph.OpMax, graph.OpAnd, graph.OpOr, graph.OpXor:
		for i, arg := range args {
			switch other := args[1-i]; {
			case isBits(arg, op.Neutral(t)) && (exact || op != graph.OpAdd || isBits(other, 0)):
				return other
			case isBits(arg, 0) && exact && (op == graph.OpAnd || op == graph.OpMul):
				return arg
			}
		}
	}
	return nil
}

func isBits(t *plan.Term, bits uint64) bool { return t.Kind == plan.Scalar && t.Bits == bits }

// same reports whether two terms are plainly the same.
func same(x, y *plan.Term) bool {
	return x == y || y.Kind == plan.Scalar && isBits(x, y.Bits) ||
		x.Kind == plan.Read && y.Kind == plan.Read && x.From.Value == y.From.Value && slices.Equal(x.From.Strides, y.From.Strides)
}
