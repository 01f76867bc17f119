package reference

import "slices"

// Reduce folds axes away with the op of that name. With no axes it returns x.
func Reduce(op string, x *Tensor, axes ...int) *Tensor {
	if len(axes) == 0 {
		return x
	}
	t, kept := x.Type, remaining(x, axes...)
	rest, length := Transpose(x, slices.Concat(kept, axes)...).Elements, count(dimsOf(x, axes))
	start := totals(op, t.wide())
	return Generate(t, dimsOf(x, kept), func([]int) Element {
		total := start()
		for _, term := range rest[:length] {
			total.take(term)
		}
		if rest = rest[length:]; length == 0 && t == Float8E4M3 { // it has no infinity to start from
			return point(max(min(total.result().Lo, 448), -448))
		}
		return t.narrowed(total.result())
	})
}

// Scan returns the running totals along an axis, each with its own element.
func Scan(op string, x *Tensor, axis int) *Tensor {
	if x.Dims[axis] == 1 { // nothing is combined, so a product may still reach the next sum unrounded
		return x
	}
	start, running := totals(op, x.Type.wide()), make([]total, count(x.Dims[axis+1:]))
	position := 0
	return Generate(x.Type, x.Dims, func(index []int) Element {
		line := position % len(running)
		if index[axis] == 0 {
			running[line] = start()
		}
		running[line].take(x.Elements[position])
		position++
		return x.Type.narrowed(running[line].result())
	})
}

// ReduceKeep is Reduce that leaves the axes in place with size 1.
func ReduceKeep(op string, x *Tensor, axes ...int) *Tensor {
	dims := slices.Clone(x.Dims)
	for _, a := range axes {
		dims[a] = 1
	}
	return Reshape(Reduce(op, x, axes...), dims...)
}

// Dot sums products over the contracted axes. The result has the batch axes,
// then the remaining axes of x, then those of y.
func Dot(x *Tensor, xContracted, xBatch []int, y *Tensor, yContracted, yBatch []int) *Tensor {
	xFree, yFree := remaining(x, slices.Concat(xBatch, xContracted)...), remaining(y, slices.Concat(yBatch, yContracted)...)
	batch, rows, columns := dimsOf(x, xBatch), dimsOf(x, xFree), dimsOf(y, yFree)
	m, n, depth := count(rows), count(columns), count(dimsOf(x, xContracted))
	left := Transpose(x, slices.Concat(xBatch, xFree, xContracted)...).Elements
	right := Transpose(y, slices.Concat(yBatch, yFree, yContracted)...).Elements
	flat := Generate(x.Type, []int{count(batch), m, n}, func(i []int) Element {
		return x.Type.inner(left[(i[0]*m+i[1])*depth:][:depth], right[(i[0]*n+i[2])*depth:][:depth])
	})
	return Reshape(flat, slices.Concat(batch, rows, columns)...)
}

func (t Type) inner(row, column []Element) Element {
	switch t.kind {
	case floating:
		total := sum{Type: t.wide(), flushes: t == BFloat16}
		for k := range row {
			total.takeProduct(&row[k], &column[k])
		}
		if len(row) == 1 && t.size > 1 { // a lone product may reach the next sum unrounded, in a fused multiply-add
			total.terms++
		}
		return t.narrowed(total.result())
	case complexPair:
		total := complexSum{sum{Type: t.part()}, sum{Type: t.part()}}
		for k := range row {
			total.takeProduct(&row[k], &column[k])
		}
		return total.result()
	}
	var total uint64
	for k := range row {
		if row[k].Unknown || column[k].Unknown {
			return unknown
		}
		total += row[k].Int * column[k].Int
	}
	return t.FromBits(total)
}
