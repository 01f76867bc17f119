package plan

import (
	"cmp"
	"slices"

	"github.com/kiln/kiln/layouts"
)

// Parts says that each word is made of elements of a narrow type that lie so far Apart.
type Parts struct {
	DType layouts.DType
	Apart int
}

// Parts reports whether t is a Word of evenly spaced reads of one value.
func (t *Term) Parts() (Parts, bool) {
	if t.Kind != Word {
		return Parts{}, false
	}
	first := t.Args[0].From
	parts := Parts{t.Args[0].DType, t.Args[1].From.Offset - first.Offset}
	for i, part := range t.Args {
		if part.Kind != Read || part.From.Value != first.Value || part.From.Offset != first.Offset+i*parts.Apart || !slices.Equal(part.From.Strides, first.Strides) {
			return Parts{}, false
		}
	}
	return parts, true
}

// ReadInstead turns one of the loop's terms into a read.
func (l *Loop) ReadInstead(t *Term, from Access) {
	*t, l.terms = Term{Kind: Read, DType: t.DType, From: from}, nil
}

// Memory returns the value that owns v's memory.
func (v *Value) Memory() *Value { return cmp.Or(v.Alias, v) }

// Packs reports whether v never changes, so that a packed copy may stand for it.
func (v *Value) Packs() bool { return v.Level == Constant || v.Frozen }

// Packs reports whether a packed copy may stand for what a reaches.
func (a Access) Packs() bool { return a.Value.Packs() && a.Window == nil }
