package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kiln/kiln/layouts"
)

// Key names a group's work in files of schedules. Unlike Likeness, it is spelled out, and in
// words, so that it stays the same from release to release. It leaves out what can be chosen, where
// the operands start, and the values of scalars.
func (g *Group) Key() string {
	text := make([]byte, 0, 1024)
	word := func(w string) { text = append(append(text, w...), ' ') }
	numbers := func(all ...int) {
		for _, n := range all {
			text = append(strconv.AppendInt(text, int64(n), 10), ' ')
		}
	}
	access := func(a Access) {
		switch v := a.Value; {
		case v == nil:
		case v.Packing != nil && v.Packing.Sparse != nil:
			word("sparse")
		case v.Packing != nil:
			word("packed " + v.DType.String())
		default:
			word(v.DType.String())
			numbers(a.Strides...)
			numbers(a.Windows, a.Step)
		}
	}
	for i, l := range g.Loops {
		word("loop")
		numbers(l.Space...)
		numbers(l.Kept, g.Outer, l.Skip.Unit)
		if l.Dot != nil && l.Dot.Groups != nil { // whose columns cannot be chosen, and bound what can
			numbers(g.Schedule.Tiles[i].Sizes[l.Kept-1])
		}
		if l.Dot != nil && g.Schedule.Tiles[i].Matmul.Wide { // so the usual tiles would be illegal
			word("wide")
		}
		for _, t := range l.Terms() {
			if word(t.DType.String()); t.Kind == Apply {
				word(t.Op.String())
			}
			access(t.From)
		}
		for _, s := range l.Stores {
			if word("store"); s.Combiner != 0 {
				word(s.Combiner.String())
			}
			if s.Running {
				word("running")
			}
			access(s.To)
		}
	}
	return keyOf(text)
}

func keyOf(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:6])
}

// Work says in a few words what a group computes, as in "dot 64×256×128 f32 add max".
func (g *Group) Work() string {
	var loops []string
	for _, l := range g.Loops {
		loops = append(loops, l.work())
	}
	return strings.Join(loops, ", ")
}

func (l *Loop) work() string {
	const mostOps = 4
	if len(l.Stores) == 0 {
		return "nothing"
	}
	kind, dtype, terms := "map", l.Stores[len(l.Stores)-1].To.Value.DType, l.Terms()
	switch {
	case l.Dot != nil:
		kind, dtype, terms = "dot", l.Dot.Sum(), terms[slices.Index(terms, l.Dot.Right)+1:]
	case l.Segments != nil:
		kind = "segments"
	case l.Scatters():
		kind = "scatter"
	case l.Scans():
		kind = "scan"
	case l.Kept < len(l.Space):
		kind = "reduce"
	}
	var ops []string
	add := func(op string, used bool) {
		if used && !slices.Contains(ops, op) {
			ops = append(ops, op)
		}
	}
	for _, t := range terms {
		add("gather", t.Kind == Lookup)
		add(t.Op.String(), t.Kind == Apply)
	}
	for _, s := range l.Stores {
		add(s.Combiner.String(), s.Combiner != 0)
	}
	if len(ops) > mostOps {
		ops = append(ops[:mostOps], "…")
	}
	return strings.Join(append([]string{kind, Extents(l.Space), dtype.String()}, ops...), " ")
}

// Extents writes dimensions as in "64×256".
func Extents(dims []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(dims), "[]"), " ", "×")
}

// Operations counts a group's arithmetic. A multiply-add is two, and a function such as exp is the instructions that it takes.
func (g *Group) Operations() (count int) {
	for _, l := range g.Loops {
		points := layouts.Product(l.Space)
		if l.Dot != nil {
			count, points = count+2*l.Dot.Words.Depths()*points, layouts.Product(l.Space[:l.Kept])
		}
		count += points * max(l.Cost()-len(l.Reads())-len(l.Stores), min(len(l.Space)-l.Kept, 1))
	}
	return count
}

// Bytes counts the memory that a group reaches outside its bands, each byte once.
func (g *Group) Bytes() (count int) {
	reached := map[*Value]int{}
	for _, l := range g.Loops {
		for _, a := range l.Accesses() {
			if v := a.Value; v.Packing != nil {
				reached[v] = v.Size
			} else if a.Windows > 0 {
				reached[v] = min(reached[v]+layouts.Product(l.Space), v.Size)
			} else if v.Level != Band {
				reached[v] = min(reached[v]+layouts.Product(a.Varying(l.Space, 0, len(l.Space))), v.Size)
			}
		}
	}
	for v, elements := range reached {
		count += elements * v.DType.Size()
	}
	return count
}
