package memory

import (
	"bytes"
	"errors"
	"runtime"
	"runtime/debug"
	"testing"
	"time"
)

func TestALargeBlockIsGivenUpByTheSecondSweep(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	dropIdle(true)
	before, _ := Held()
	used, unused := get(Large), get(2*Large)
	used.Put()
	unused.Put()
	dropIdle(false)
	get(Large).Put()
	dropIdle(false)
	if held, idleBytes := Held(); idleBytes != Large || held[Buffers] > before[Buffers]+Large || get(Large) != used {
		t.Errorf("%d bytes are idle, and the account has gone from %v to %v", idleBytes, before, held)
	}
	if sweep(); idle.sweeping {
		t.Error("a sweep is due with nothing to sweep")
	}
}

func TestTwoCollectionsFreeIdleBlocks(t *testing.T) {
	get(Large).Put()
	runtime.GC()
	runtime.GC()
	if _, waiting := Held(); waiting != 0 {
		t.Errorf("%d bytes are idle", waiting)
	}
}

func TestZerosAndCopiesInPieces(t *testing.T) {
	for _, size := range []int{0, 1, piece, 2*piece + 3} {
		from := get(size)
		for i := range from.Bytes {
			from.Bytes[i] = byte(1 + i%251)
		}
		to := make([]byte, size)
		if Copy(to, from.Bytes); !bytes.Equal(to, from.Bytes) {
			t.Errorf("a copy of %d bytes differs", size)
		}
		from.Put()
		if zeros, err := Cap(0).GetZeros(size); err != nil || !bytes.Equal(zeros.Bytes, make([]byte, size)) {
			t.Errorf("%d recycled bytes are not zeros: %v", size, err)
		}
	}
}

func TestForcedCollectionsCannotRecur(t *testing.T) {
	start, allowed := time.Now(), 0
	for second := range 3600 {
		if mayTrim(start.Add(time.Duration(second) * time.Second)) {
			allowed++
		}
	}
	if want := int(time.Hour/trimPeriod) + mostTrims - 1; allowed != want {
		t.Errorf("%d are allowed in an hour, want %d", allowed, want)
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int{"1": 1, "4096B": 4096, "2k": 2000, "512Mi": 512 << 20, "500MB": 5e8, "1.5 GiB": 3 << 29,
		"": 0, "0": 0, "-1G": 0, "G": 0, "1iB": 0, "NaN": 0, "Inf": 0, "1e30": 0, "1GG": 0, "lots": 0} {
		if got, ok := ParseSize(text); ok != (want > 0) || ok && got != want {
			t.Errorf("ParseSize(%q) = %d, %v; want %d", text, got, ok, want)
		}
	}
}

func TestALargeResultCountsAgainstTheCap(t *testing.T) {
	purge()
	room := Cap(share() + 3*hugePage)
	first, err := room.NewResult(2 * hugePage)
	if err != nil || len(first) != 2*hugePage {
		t.Fatalf("got %d bytes, %v", len(first), err)
	}
	if _, err := room.NewResult(2 * hugePage); !errors.Is(err, ErrRefused) {
		t.Errorf("a second one gave %v", err)
	}
	runtime.KeepAlive(first)
	if _, err := room.NewResult(2 * hugePage); err != nil {
		t.Errorf("once the first is dropped: %v", err)
	}
}

func TestHugeWorkingMemoryLiesOutsideTheHeap(t *testing.T) {
	const size = 4 * hugePage
	if _, unmap, err := mapZeros(size); err != nil {
		t.Skip(err)
	} else {
		unmap()
	}
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	purge()
	before := share()
	working, err := Cap(0).GetWorking(size)
	if err != nil || working.unmap == nil || share() != before+size {
		t.Fatalf("the share has gone from %d to %d: %v", before, share(), err)
	}
	Fill(working.Bytes, 1)
	working.Put()
	if get(size) == working {
		t.Error("it has become a buffer, whose slices may outlive it")
	}
	if again, _ := Cap(0).GetWorking(size); again != working {
		t.Error("it is not used again")
	}
	working.Put()
	mapped := mappedBytes.Load()
	if dropIdle(true); mappedBytes.Load() > mapped-size {
		t.Error("it is still mapped once it is given up")
	}
}
