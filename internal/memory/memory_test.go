package memory

import (
	"bytes"
	"testing"
	"unsafe"
)

func isAligned(data []byte) bool {
	return uintptr(unsafe.Pointer(unsafe.SliceData(data)))%Alignment == 0
}

func get(size int) *Block {
	block, err := Cap(0).Get(size)
	if err != nil {
		panic(err)
	}
	return block
}

func TestNewIsAlignedAndZero(t *testing.T) {
	for _, size := range []int{1, 63, 64, 65, 1000, hugePage - 1, hugePage, 2*hugePage + 5} {
		if data := New(size); cap(data) != size || !isAligned(data) || !bytes.Equal(data, make([]byte, size)) {
			t.Errorf("New(%d) gave %d bytes at %p", size, cap(data), data)
		}
	}
	if len(New(0)) != 0 {
		t.Error("New(0) is not empty")
	}
}

// Sizes rise, so each Get may be handed the smaller block that was put just before it.
func TestRecycledBlocksFit(t *testing.T) {
	for size := 0; size < 3*hugePage; size += 1 + size/500 {
		block := get(size)
		if data := block.Bytes; len(data) != size || !isAligned(data) || cap(data) > max(size+size/8, Alignment) {
			t.Fatalf("Get(%d) gave %d of %d bytes at %p", size, len(data), cap(data), data)
		}
		block.Put()
	}
}

func TestBlocksAreReusedOnlyAfterPut(t *testing.T) {
	held, seen := get(1000), map[*byte]bool{}
	const rounds = 100
	for range rounds {
		block := get(1000)
		seen[&block.Bytes[0]] = true
		block.Put()
	}
	if seen[&held.Bytes[0]] || len(seen) == rounds {
		t.Errorf("%d rounds used %d blocks; one that is still held was among them: %v", rounds, len(seen), seen[&held.Bytes[0]])
	}
}

func TestAlign(t *testing.T) {
	for size, want := range map[int]int{0: 0, 1: 64, 64: 64, 65: 128} {
		if got := Align(size); got != want {
			t.Errorf("Align(%d) = %d, want %d", size, got, want)
		}
	}
}

func TestPoisonFillsBlocksUntilItStops(t *testing.T) {
	stop := Poison()
	poisoned := get(1000)
	stop()
	if fresh := get(5 << 20); bytes.Count(poisoned.Bytes, []byte{0xff}) != 1000 || fresh.Bytes[0] == 0xff {
		t.Errorf("a poisoned block holds %v, and a later one starts with %v", poisoned.Bytes, fresh.Bytes[0])
	}
}
