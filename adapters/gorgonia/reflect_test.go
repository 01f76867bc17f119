package kiln

import (
	"strings"
	"testing"
)

func TestUnexpectedFieldNamesTheVersion(t *testing.T) {
	read := func(name string) (err error) {
		defer catchFieldError(&err)
		field[int](struct{ along float64 }{1}, name)
		return nil
	}
	for _, name := range []string{"along", "axis"} {
		if err := read(name); err == nil || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), gorgoniaVersion) {
			t.Errorf("field %s: got %v", name, err)
		}
	}
}
