package plan

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"reflect"
	"sync"
	"unsafe"
)

// Likeness returns a hash that groups share if they do the same to other values, as
// the layers of a model do, and those values, in an order that such groups share too.
//
// It finds the fields by reflection, so that a new one cannot be left out.
func (g *Group) Likeness() ([sha256.Size]byte, []*Value) {
	w := walkers.Get().(*walker)
	defer func() {
		clear(w.seen)
		w.text, w.values = w.text[:0], nil
		walkers.Put(w)
	}()
	work := *g
	work.After = nil
	w.walk(reflect.ValueOf(&work))
	return sha256.Sum256(w.text), w.values
}

var walkers = sync.Pool{New: func() any { return &walker{seen: map[pointer]int{}} }}

type pointer struct {
	to reflect.Type
	at unsafe.Pointer
}

type walker struct {
	text   []byte
	seen   map[pointer]int // pointers, numbered from 1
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
	p := pointer{x.Type(), x.UnsafePointer()}
	number := w.seen[p]
	if w.put(number); number > 0 {
		return
	}
	w.seen[p] = len(w.seen) + 1
	if p.to == reflect.TypeFor[*Value]() {
		v := (*Value)(p.at)
		w.values = append(w.values, v)
		nameless := *v
		nameless.ID, nameless.At, nameless.Literal = 0, 0, nil
		x = reflect.ValueOf(&nameless)
	}
	w.walk(x.Elem())
}
