//go:build unix

package guard

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"unsafe"
)

func TestOneByteOutsideFaults(t *testing.T) {
	page := os.Getpagesize()
	for _, size := range []int{1, 100, page - 1, page, page + 1} {
		for side, outside := range map[Side]int{End: size, Start: -1} {
			block, err := New(size, side)
			if err != nil {
				t.Fatal(err)
			}
			touch := func(at int) error {
				return Catch(func() error {
					*(*byte)(unsafe.Add(unsafe.Pointer(&block.Bytes[0]), at)) = 1
					return nil
				})
			}
			if err := errors.Join(touch(0), touch(size-1)); err != nil || len(block.Bytes) != size {
				t.Errorf("%d bytes guarded at the %v: got %d bytes and error %v", size, side, len(block.Bytes), err)
			}
			if err := touch(outside); err == nil || !strings.Contains(err.Error(), "memory fault") {
				t.Errorf("%d bytes guarded at the %v: byte %d gave %v", size, side, outside, err)
			}
			if err := block.Free(); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestCatchReportsErrorsAndPanics(t *testing.T) {
	if err := Catch(func() error { return io.EOF }); !errors.Is(err, io.EOF) {
		t.Errorf("an error became %v", err)
	}
	if err := Catch(func() error { panic("cracked") }); err == nil || !strings.Contains(err.Error(), "cracked") {
		t.Errorf("a panic became %v", err)
	}
}
