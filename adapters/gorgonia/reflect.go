package kiln

// Gorgonia exports few of its ops and none of their parameters. This file holds
// all the reflection that gets at them.

import (
	"fmt"
	"reflect"
	"sync"
	"unsafe"

	"gorgonia.org/gorgonia"
)

const gorgoniaVersion = "v0.9.18"

var gorgoniaPath = reflect.TypeFor[gorgonia.Node]().PkgPath()

// fieldError is raised as a panic, so that reading a field stays an expression.
type fieldError struct{ error }

// catchFieldError is deferred by every caller that may end up in this file.
func catchFieldError(err *error) {
	switch cause := recover().(type) {
	case nil:
	case fieldError:
		*err = cause.error
	default:
		panic(cause)
	}
}

// opName returns the name of the type of n's op, with its package unless that
// is Gorgonia. For an input it returns "".
func opName(n *gorgonia.Node) string {
	t := reflect.TypeOf(n.Op())
	if t == nil {
		return ""
	}
	name, known := opNames.Load(t)
	if !known {
		name, _ = opNames.LoadOrStore(t, typeName(t))
	}
	return name.(string)
}

// Reflection is slow, and a program may make a machine for each sample.
var (
	opNames sync.Map // by type
	places  sync.Map // the Index of each fieldOf
)

type fieldOf struct {
	owner reflect.Type
	name  string
}

func typeName(t reflect.Type) string {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.PkgPath() != gorgoniaPath {
		return t.String()
	}
	return t.Name()
}

// blank returns a zero value of the unexported type that a constructor makes.
func blank[T any](func(*gorgonia.ExprGraph, ...gorgonia.VMOpt) *T) *T { return new(T) }

// dual is laid out as Gorgonia's pair of a value and its gradient. A node's Grad
// is that of its dual if it has one, and the value of its Deriv otherwise. The
// solvers keep their moments in such pairs too.
type dual struct{ value, gradient gorgonia.Value }

// dualType is that of a pointer to Gorgonia's pair.
var dualType = sync.OnceValue(func() reflect.Type {
	solver, value := &gorgonia.AdamSolver{}, reflect.TypeFor[gorgonia.Value]()
	t := lookup(solver, "cache").Type().Elem()
	if pair := t.Elem(); pair.NumField() != 2 || pair.Field(0).Type != value || pair.Field(1).Type != value {
		panic(unexpected(solver, "cache", "does not hold pairs of values"))
	}
	return t
})

// dualOf returns the pair that v is, or nil.
func dualOf(v gorgonia.Value) *dual {
	if reflect.TypeOf(v) != dualType() {
		return nil
	}
	return (*dual)(reflect.ValueOf(v).UnsafePointer())
}

func newDual(value, gradient gorgonia.Value) gorgonia.Value {
	return reflect.NewAt(dualType().Elem(), unsafe.Pointer(&dual{value, gradient})).Interface().(gorgonia.Value)
}

// momentsOf returns where a stock solver keeps a pair for each weight.
func momentsOf(solver gorgonia.Solver) *[]*dual {
	f := lookup(solver, "cache")
	if f.Type() != reflect.SliceOf(dualType()) {
		panic(unexpected(solver, "cache", "does not hold pairs of values"))
	}
	return (*[]*dual)(unsafe.Pointer(f.UnsafeAddr()))
}

// field returns a field of a struct, or of the struct that owner points to. T
// may be the underlying type of an unexported one.
func field[T any](owner any, name string) T { return *address[T](owner, name) }

// address returns where such a field lies.
func address[T any](owner any, name string) *T {
	f, want := lookup(owner, name), reflect.TypeFor[T]()
	if f.Kind() != want.Kind() || !f.Type().ConvertibleTo(want) {
		panic(unexpected(owner, name, "is not a "+want.String()))
	}
	return (*T)(unsafe.Pointer(f.UnsafeAddr()))
}

// isSet reports whether a field differs from its zero value.
func isSet(owner any, name string) bool { return !lookup(owner, name).IsZero() }

func lookup(owner any, name string) reflect.Value {
	v := reflect.ValueOf(owner)
	if v.Kind() != reflect.Pointer { // only a copy has an address
		copied := reflect.New(v.Type())
		copied.Elem().Set(v)
		v = copied
	}
	place, known := places.Load(fieldOf{v.Type(), name})
	if !known {
		f, found := v.Type().Elem().FieldByName(name)
		if !found {
			panic(unexpected(owner, name, "is missing"))
		}
		place, _ = places.LoadOrStore(fieldOf{v.Type(), name}, f.Index)
	}
	return v.Elem().FieldByIndex(place.([]int))
}

func unexpected(owner any, name, cause string) fieldError {
	return fieldError{fmt.Errorf("kiln: field %s of %T %s; kiln is written for Gorgonia %s", name, owner, cause, gorgoniaVersion)}
}
