package ir

import "math/bits"

// MaxDividend bounds the indices that DivMod takes.
const MaxDividend = 1<<31 - 1

// Int returns a constant index.
func (b *Builder) Int(n int) Value { return b.pure(Instr{Op: Const, Type: Index, Imm: int64(n)}) }

// Known returns the value of a constant index.
func (b *Builder) Known(v Value) (n int, ok bool) {
	in := &b.fn.Instrs[v]
	return int(in.Imm), in.Op == Const && in.Type == Index
}

// Plus returns index x + n.
func (b *Builder) Plus(x Value, n int) Value {
	if n == 0 {
		return x
	}
	variable, constant := b.terms(x)
	return b.sum(variable, constant+n)
}

// Times returns index x · n.
func (b *Builder) Times(x Value, n int) Value { return b.Affine(0, []Value{x}, []int{n}) }

// Affine returns origin + Σ at[i]·strides[i], where origin may be absent. It adds
// in order, so that the first terms can leave the loops of the later ones.
func (b *Builder) Affine(origin Value, at []Value, strides []int) Value {
	total, offset := b.terms(origin)
	for i, stride := range strides {
		variable, constant := b.terms(at[i])
		offset += constant * stride
		if variable == 0 || stride == 0 {
			continue
		}
		if stride != 1 {
			variable = b.pure(Instr{Op: Mul, Type: Index, Args: [3]Value{variable, b.Int(stride)}})
		}
		if total != 0 {
			variable = b.pure(Instr{Op: Add, Type: Index, Args: [3]Value{total, variable}})
		}
		total = variable
	}
	return b.sum(total, offset)
}

// DivMod divides an index between 0 and MaxDividend by n, which is positive. It
// multiplies by a reciprocal that is exact over that range.
func (b *Builder) DivMod(x Value, n int) (quotient, remainder Value) {
	if known, ok := b.Known(x); ok {
		return b.Int(known / n), b.Int(known % n)
	}
	if n == 1 {
		return x, b.Int(0)
	}
	shift, scaled := bits.Len(uint(n-1)), x
	if n&(n-1) != 0 {
		shift += 31
		scaled = b.pure(Instr{Op: Mul, Type: Index, Args: [3]Value{x, b.Int(int((uint64(1)<<shift-1)/uint64(n) + 1))}})
	}
	quotient = b.ShiftRight(scaled, b.Int(shift))
	return quotient, b.Sub(x, b.Times(quotient, n))
}

// terms splits an index into a variable, which is 0 if there is none, and a
// constant. Sums keep their constant outermost, where an address can absorb it.
func (b *Builder) terms(x Value) (variable Value, constant int) {
	if n, ok := b.Known(x); ok {
		return 0, n
	}
	if in := &b.fn.Instrs[x]; in.Op == Add {
		if n, ok := b.Known(in.Args[1]); ok {
			return in.Args[0], n
		}
	}
	return x, 0
}

func (b *Builder) sum(variable Value, constant int) Value {
	switch {
	case variable == 0:
		return b.Int(constant)
	case constant == 0:
		return variable
	}
	return b.pure(Instr{Op: Add, Type: Index, Args: [3]Value{variable, b.Int(constant)}})
}

// indexOp builds an operation on indices, folding what is known.
func (b *Builder) indexOp(op Op, x, y Value) Value {
	xv, xc := b.terms(x)
	yv, yc := b.terms(y)
	switch {
	case op == Add:
		return b.Affine(x, []Value{y}, []int{1})
	case op == Sub && yv == 0:
		return b.sum(xv, xc-yc)
	case op == Sub && xv == yv:
		return b.Int(xc - yc)
	case op == PickLess && xv == yv:
		return b.sum(xv, min(xc, yc))
	case op == PickGreater && xv == yv:
		return b.sum(xv, max(xc, yc))
	}
	return b.pure(Instr{Op: op, Type: Index, Args: [3]Value{x, y}})
}
