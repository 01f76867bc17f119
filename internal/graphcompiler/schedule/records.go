package schedule

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/layouts"
)

// record is the evenly spaced elements of a value that one column reads in one period
// of a product in groups, such as a block of codes and scales. Each lane takes them
// as whole words: from a packed copy, or else transposed from where they lie.
type record struct {
	from         plan.Access // leads to the first, and does not move within a period
	reads        []*plan.Term
	count, apart int
	parts        []part // the words, and any elements that are left over
}

type part struct {
	first, entries int
	each           int         // elements in an entry
	packed         plan.Access // over the axes before the period, and then the entries
	transposed     *plan.Term
	terms          map[string]*plan.Term // of the entries so far
}

// findRecords returns the records of the right operand, and then those of its factors.
func (p *product) findRecords() []*record {
	var records []*record
	period := p.loop.Dot.Groups.Period
	for _, root := range p.loop.Dot.RightTerms() {
		for _, t := range (*root).All() {
			if t.Kind != plan.Read || t.From.Strides[p.loop.Kept-1] == 0 || t.DType == layouts.Bool {
				continue
			}
			i := slices.IndexFunc(records, func(r *record) bool {
				return r.from.Value == t.From.Value && slices.Equal(r.from.Strides[:period], t.From.Strides[:period])
			})
			if i < 0 {
				i, records = len(records), append(records, &record{from: t.From})
			}
			records[i].reads = append(records[i].reads, t)
		}
	}
	return slices.DeleteFunc(records, func(r *record) bool { return !r.measure(p.loop.Space, period) || !p.comesInWords(r) })
}

// comesInWords reports whether a record can be packed, or transposed, or zipped from rows of bytes.
func (p *product) comesInWords(r *record) bool {
	size := r.from.Value.DType.Size()
	if r.from.Strides[p.loop.Kept-1] == 1 {
		return r.from.Value.Packs() || p.loop.Dot.Groups.InRows && size == 1 && r.count >= 4
	}
	return r.from.Value.Packs() || r.apart == 1 && r.count*size >= 4
}

// measure finds the record's elements, and reports whether they are close enough to take together.
func (r *record) measure(space []int, period int) bool {
	first, last, read := r.from.Offset, r.from.Offset, 0
	for _, t := range r.reads {
		least, greatest := layouts.Strided{Offset: t.From.Offset, Strides: t.From.Strides[period:]}.Span(space[period:])
		first, last, r.apart = min(first, least), max(last, greatest), ints.GCD(r.apart, t.From.Offset-r.from.Offset)
		read += layouts.Product(t.From.Varying(space, period, len(space)))
		for a := period; a < len(space); a++ {
			r.apart = ints.GCD(r.apart, t.From.Strides[a]*min(space[a]-1, 1))
		}
	}
	r.apart = max(r.apart, 1)
	r.count = (last-first)/r.apart + 1
	r.from.Strided = layouts.Strided{Offset: first, Strides: append(slices.Clone(r.from.Strides[:period]), make([]int, len(space)-period)...)}
	return r.count <= 2*read
}

// divide makes the record's parts. Elements that fill no word are left at the
// front if the first read, which is of the codes if any is, then starts a word.
func (p *product) divide(r *record) {
	t := r.from.Value.DType
	each := 4 / t.Size()
	words, rest := part{entries: r.count / each, each: each}, part{entries: r.count % each, each: 1}
	if rest.first = words.entries * each; r.element(r.reads[0].From.Offset)%each == rest.entries {
		words.first, rest.first = rest.entries, 0
	}
	for _, q := range []part{words, rest} {
		from := r.from
		from.Offset += q.first * r.apart
		switch period := p.loop.Dot.Groups.Period; {
		case q.entries == 0:
			continue
		case from.Value.Packs():
			var parts plan.Parts
			if q.each > 1 {
				value := *from.Value
				value.DType = layouts.Uint32
				from.Value, parts = &value, plan.Parts{DType: t, Apart: r.apart}
			}
			from.Strides = append(slices.Clone(from.Strides[:period]), q.each*r.apart)
			q.packed = p.packed(from, append(slices.Clone(p.loop.Space[:period]), q.entries), parts)
		case q.each == each:
			from.Windows, from.Step = q.entries*each, r.apart
			q.transposed = &plan.Term{Kind: plan.Record, DType: layouts.Uint32, From: from}
		default:
			continue
		}
		q.terms = map[string]*plan.Term{}
		r.parts = append(r.parts, q)
	}
}

// element returns the number in the record of one of its value's elements.
func (r *record) element(offset int) int { return (offset - r.from.Offset) / r.apart }

// holding returns the part that has all that an access reaches over a period, or nil.
func (r *record) holding(at layouts.Strided, space []int, period int) *part {
	least, greatest := layouts.Strided{Offset: at.Offset, Strides: at.Strides[period:]}.Span(space[period:])
	for i, q := range r.parts {
		if r.element(least) >= q.first && r.element(greatest) < q.first+q.entries*q.each {
			return &r.parts[i]
		}
	}
	return nil
}

// entry returns the term that holds what an access leads to, and the element's first bit in it.
func (r *record) entry(q *part, at layouts.Strided, period int) (*plan.Term, int) {
	element := r.element(at.Offset) - q.first
	to, unit := layouts.Strided{Offset: element / q.each, Strides: make([]int, len(at.Strides))}, 1
	t := &plan.Term{Kind: plan.Entry, DType: layouts.Uint32, Args: []*plan.Term{q.transposed}}
	if v := q.packed.Value; v != nil {
		t, unit = &plan.Term{Kind: plan.Read, DType: v.DType, From: plan.Access{Value: v}}, v.Packing.Panels.Width
		copy(to.Strides, q.packed.Strides[:period])
	}
	for a := period; a < len(at.Strides); a++ {
		to.Strides[a] = at.Strides[a] / r.apart / q.each * unit
	}
	to.Offset *= unit
	t.From.Strided = to
	key := fmt.Sprint(to)
	if q.terms[key] == nil {
		q.terms[key] = t
	}
	return q.terms[key], element % q.each * 8 * r.from.Value.DType.Size()
}
