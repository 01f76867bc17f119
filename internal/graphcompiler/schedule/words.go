package schedule

import (
	"github.com/kiln/kiln/internal/graphcompiler/plan"
)

// wholeWords has the product load each word at once where it can: if its parts
// lie side by side, or will once they are packed.
func (p *product) wholeWords() {
	dot := p.loop.Dot
	weights, _ := p.loop.Weights()
	for _, word := range []*plan.Term{dot.Left, dot.Right} {
		parts, ok := word.Parts()
		if !ok {
			continue
		}
		from := word.Args[0].From
		value := *from.Value
		value.DType, value.Size = word.DType, value.Size/len(word.Args)
		if word == dot.Right && weights != nil && from.Packs() {
			p.parts = parts
			p.loop.ReadInstead(word, plan.Access{Value: &value, Strided: from.Strided})
		} else if inWords, whole := from.InUnits(p.loop.Space, len(word.Args)); whole && parts.Apart == 1 && from.Step%len(word.Args) == 0 {
			value.Alias = from.Value
			from.Value, from.Strided, from.Step = &value, inWords, from.Step/len(word.Args)
			p.loop.ReadInstead(word, from)
		} else if word == dot.Right {
			p.Zips = !p.Scalar && p.lanes%4 == 0 && from.Strides[p.loop.Kept-1] == 1 && from.Value.DType.Size()*len(word.Args) == 4
		}
	}
}
