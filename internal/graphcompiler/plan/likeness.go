package plan

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"reflect"
	"sync"
	"unsafe"
)

// Likeness returns a hash that groups share if they do the same to other values, as the layers of a
// model do, or to other parts of them, as the steps of an unrolled loop do. It also returns those
// parts, in an order that such groups share too.
//
// It finds the fields by reflection, so that a new one cannot be left out.
func (g *Group) Likeness() ([sha256.Size]byte, []Part) {
	w := walkers.Get().(*walker)
	defer func() {
		clear(w.seen)
		w.text, w.reached, w.parts = w.text[:0], nil, nil
		walkers.Put(w)
	}()
	work := *g
	work.After, w.reached = nil, g.Parts()
	(*walkGroup())(w, unsafe.Pointer(&work))
	return sha256.Sum256(w.text), w.parts
}

var (
	walkers   = sync.Pool{New: func() any { return &walker{seen: map[pointer]int{}} }}
	walkGroup = sync.OnceValue(func() *walk { return walks{}.of(reflect.TypeFor[Group]()) })
)

type walker struct {
	text    []byte
	seen    map[pointer]int // numbered from 1
	reached map[*Value]Part
	parts   []Part

	// These stand in for the originals, with what does not count taken out.
	value  Value
	access Access
}

type pointer struct {
	to *walk
	at unsafe.Pointer
}

func (w *walker) put(n int) { w.text = binary.AppendVarint(w.text, int64(n)) }

// A walk adds a variable of some type to the text.
type walk func(w *walker, at unsafe.Pointer)

// walks holds those that have been begun, as a type may lead back to itself.
type walks map[reflect.Type]*walk

func (all walks) of(t reflect.Type) *walk {
	if all[t] != nil {
		return all[t]
	}
	all[t] = new(walk)
	plain := all.plain(t)
	switch *all[t] = plain; t {
	case reflect.TypeFor[Value]():
		*all[t] = func(w *walker, at unsafe.Pointer) {
			v, outer := (*Value)(at), w.value
			w.parts = append(w.parts, Part{v, w.reached[v].First, w.reached[v].End})
			w.value = *v
			w.value.ID, w.value.At, w.value.Literal = 0, 0, nil
			plain(w, unsafe.Pointer(&w.value))
			w.value = outer
		}
	case reflect.TypeFor[Access]():
		*all[t] = func(w *walker, at unsafe.Pointer) {
			outer := w.access
			if w.access = *(*Access)(at); w.access.Value != nil && w.access.Value.Level != Band {
				w.access.Offset -= w.reached[w.access.Value].First
			}
			plain(w, unsafe.Pointer(&w.access))
			w.access = outer
		}
	}
	return all[t]
}

func (all walks) plain(t reflect.Type) walk {
	switch kind := t.Kind(); {
	case kind == reflect.Int:
		return func(w *walker, at unsafe.Pointer) { w.put(*(*int)(at)) }
	case kind <= reflect.Complex128:
		size := t.Size()
		return func(w *walker, at unsafe.Pointer) { w.text = append(w.text, unsafe.Slice((*byte)(at), size)...) }
	case kind == reflect.Struct:
		fields, offsets := make([]*walk, t.NumField()), make([]uintptr, t.NumField())
		for i := range fields {
			fields[i], offsets[i] = all.of(t.Field(i).Type), t.Field(i).Offset
		}
		return func(w *walker, at unsafe.Pointer) {
			for i, field := range fields {
				(*field)(w, unsafe.Add(at, offsets[i]))
			}
		}
	case kind == reflect.Array:
		element, size, count := all.of(t.Elem()), t.Elem().Size(), t.Len()
		return func(w *walker, at unsafe.Pointer) { w.list(element, at, size, count) }
	case kind == reflect.Slice:
		element, size := all.of(t.Elem()), t.Elem().Size()
		return func(w *walker, at unsafe.Pointer) {
			slice := *(*[]struct{})(at)
			w.list(element, unsafe.Pointer(unsafe.SliceData(slice)), size, len(slice))
		}
	case kind == reflect.Pointer:
		to := all.of(t.Elem())
		return func(w *walker, at unsafe.Pointer) { w.follow(pointer{to, *(*unsafe.Pointer)(at)}) }
	}
	return func(w *walker, at unsafe.Pointer) {
		w.text = fmt.Appendf(w.text, "%q", fmt.Sprint(reflect.NewAt(t, at).Elem()))
	}
}

func (w *walker) list(element *walk, first unsafe.Pointer, size uintptr, count int) {
	w.put(count)
	for i := range uintptr(count) {
		(*element)(w, unsafe.Add(first, i*size))
	}
}

func (w *walker) follow(p pointer) {
	if p.at == nil {
		w.put(-1)
		return
	}
	number := w.seen[p]
	if w.put(number); number == 0 {
		w.seen[p] = len(w.seen) + 1
		(*p.to)(w, p.at)
	}
}
