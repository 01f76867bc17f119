//go:build (amd64 || arm64) && unix && !ios

package jit

import (
	"errors"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kiln/kiln/internal/guard"
)

func TestCodeIsNotWritable(t *testing.T) {
	k := load(t, countTasks, nil, 0)
	if err := guard.Catch(func() error { k.code[0] = 0; return nil }); err == nil {
		t.Error("the code was overwritten")
	}
	runtime.KeepAlive(k)
}

func TestCodeIsUnmappedOnceUnreferenced(t *testing.T) {
	k := load(t, countTasks, nil, 0)
	pages := k.code
	mapped := func() bool {
		runtime.GC()
		time.Sleep(time.Millisecond) // cleanups run on a goroutine of their own
		return !errors.Is(unix.Msync(pages, unix.MS_ASYNC), unix.ENOMEM)
	}
	for range 5 {
		if !mapped() {
			t.Fatal("the code of a live kernel is unmapped")
		}
	}
	k.Run(nil, nil, 0, 0)
	for deadline := time.Now().Add(10 * time.Second); mapped(); {
		if time.Now().After(deadline) {
			t.Fatal("the code is still mapped")
		}
	}
}
