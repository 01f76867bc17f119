package plan

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"reflect"
)

// Likeness returns a hash that groups share if they do the same to other values, as
// the layers of a model do, and those values, in an order that such groups share too.
//
// It finds the fields by reflection, so that a new one cannot be left out.
func (g *Group) Likeness() ([sha256.Size]byte, []*Value) {
	w := walker{text: make([]byte, 0, 1024), seen: map[any]int{}}
	work := *g
	work.After = nil
	w.walk(reflect.ValueOf(&work))
	return sha256.Sum256(w.text), w.values
}

type walker struct {
	text   []byte
	seen   map[any]int // pointers, numbered from 1
	values []*Value
}

func (w *walker) put(n int) { w.text = binary.AppendVarint(w.text, int64(n)) }

func (w *walker) walk(x reflect.Value) {
	switch kind := x.Kind(); {
	case x.CanInt():
		w.put(int(x.Int()))
	case x.CanUint():
		w.text = binary.AppendUvarint(w.text, x.Uint())
	case kind == reflect.Bool && x.Bool():
		w.put(1)
	case kind == reflect.Bool:
		w.put(0)
	case kind == reflect.Struct:
		for i := range x.NumField() {
			w.walk(x.Field(i))
		}
	case kind == reflect.Slice, kind == reflect.Array:
		w.put(x.Len())
		for i := range x.Len() {
			w.walk(x.Index(i))
		}
	case kind == reflect.Pointer:
		w.pointer(x)
	default:
		w.text = fmt.Appendf(w.text, "%q", fmt.Sprint(x))
	}
}

func (w *walker) pointer(x reflect.Value) {
	if x.IsNil() {
		w.put(-1)
		return
	}
	p := reflect.NewAt(x.Type().Elem(), x.UnsafePointer()).Interface() // x may be unexported
	if w.put(w.seen[p]); w.seen[p] > 0 {
		return
	}
	w.seen[p] = len(w.seen) + 1
	if v, ok := p.(*Value); ok {
		w.values = append(w.values, v)
		nameless := *v
		nameless.ID, nameless.At, nameless.Literal = 0, 0, nil
		x = reflect.ValueOf(&nameless)
	}
	w.walk(x.Elem())
}
