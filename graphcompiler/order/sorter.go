package order

import (
	"math/bits"
	"unsafe"

	"github.com/kiln/kiln/internal/memory"
)

const (
	// fewFirst is how many of a line's first keys are quicker to keep in order than to sort.
	fewFirst = 16
	// fewItems is how many are quicker to insert one by one than to deal into buckets.
	fewItems = 24
	// maxDigit bounds the bits that one deal looks at, so that its buckets stay in L1.
	maxDigit = 11
)

type item[K key] struct {
	key   K
	index int32
}

// sorter is the working memory for one line.
type sorter[K key] struct {
	few   [fewFirst]item[K]
	block *memory.Block
}

func (s *sorter[K]) release() {
	if s.block != nil {
		s.block.Put()
	}
}

// first returns the first count keys in order. At least so many are within the bound.
func (s *sorter[K]) first(keys []K, count int, bound K) []item[K] {
	if count <= len(s.few) {
		keepFew(s.few[:count], keys, bound)
		return s.few[:count]
	}
	room := min(len(keys), 2*count)
	var err error
	if s.block, err = memory.Cap(0).Get(2 * room * int(unsafe.Sizeof(item[K]{}))); err != nil {
		panic(err) // the run returns it
	}
	items := unsafe.Slice((*item[K])(unsafe.Pointer(unsafe.SliceData(s.block.Bytes))), 2*room)
	keepMany(items[:room], items[room:], keys, count, bound)
	return items[:count]
}

// keepFew holds the best keys so far in order. A new one passes all of them, as
// conditional moves cost less than a branch that cannot be foreseen.
func keepFew[K key](best []item[K], keys []K, bound K) {
	held := 0
	for i := within(keys, 0, bound); i < len(keys); i = within(keys, i+1, bound) {
		held = min(held+1, len(best))
		insert(best[:held], item[K]{keys[i], int32(i)})
		if held == len(best) {
			if best[held-1].key == ^greatest[K]() {
				return
			}
			bound = best[held-1].key - 1
		}
	}
}

// insert adds an item to some that are in order, in the place of the last. The
// compiler makes conditional moves only of an if that sets two words at most.
func insert[K key](items []item[K], it item[K]) {
	next := it
	for j := len(items) - 1; j > 0; j-- {
		before := items[j-1]
		if it.key < before.key {
			next = before
		}
		items[j], next = next, it
		if it.key >= before.key {
			next = before
		}
	}
	items[0] = next
}

// keepMany gathers the keys that are within the bound. Each time that it runs out
// of room it keeps the best and tightens the bound, which makes the work linear.
func keepMany[K key](items, spare []item[K], keys []K, count int, bound K) {
	held := 0
	for i := within(keys, 0, bound); i < len(keys); i = within(keys, i+1, bound) {
		if held == len(items) {
			radixSort(items, spare)
			if items[count-1].key == ^greatest[K]() {
				return
			}
			held, bound = count, items[count-1].key-1
		}
		items[held] = item[K]{keys[i], int32(i)}
		held++
	}
	radixSort(items[:held], spare)
}

// within returns the first index from i on whose key is within a bound, or the length.
func within[K key](keys []K, i int, bound K) int {
	for uint(i) < uint(len(keys)) && keys[i] > bound {
		i++
	}
	return i
}

// radixSort is stable. It deals the items into about as many buckets, by the top
// bits of their keys' range, and sorts the crowded buckets in the same way. One
// pass of insertion then orders the rest.
func radixSort[K key](items, spare []item[K]) {
	switch {
	case len(items) > 1<<7:
		deal(items, spare, make([]int32, 1<<maxDigit))
	case len(items) > fewItems: // clearing a large table would cost more than the sort
		deal(items, spare, make([]int32, 1<<8))
	default:
		insertionSort(items)
	}
}

func deal[K key](items, spare []item[K], ends []int32) {
	low, high := items[0].key, items[0].key
	for _, it := range items {
		low, high = min(low, it.key), max(high, it.key)
	}
	span := uint64(high) - uint64(low)
	shift := uint(max(bits.Len64(span)-min(bits.Len(uint(len(items))), maxDigit), 0)) % 64
	bucket := func(k K) uint64 { return (uint64(k) - uint64(low)) >> shift }
	ends = ends[:span>>shift+1]
	for _, it := range items {
		ends[bucket(it.key)]++
	}
	var total, crowd int32
	for b, count := range ends {
		ends[b], total, crowd = total, total+count, max(crowd, count)
	}
	for _, it := range items {
		end := &ends[bucket(it.key)]
		spare[*end] = it
		*end++
	}
	if copy(items, spare); shift == 0 {
		return
	}
	var start, sorted int32
	for b := 0; crowd > fewItems && b < len(ends); b++ {
		if end := ends[b]; end-start > fewItems {
			insertionSort(items[sorted:start])
			radixSort(items[start:end], spare[start:end])
			sorted = end
		}
		start = ends[b]
	}
	insertionSort(items[sorted:])
}

func insertionSort[K key](items []item[K]) {
	for i, it := range items {
		for ; i > 0 && items[i-1].key > it.key; i-- {
			items[i] = items[i-1]
		}
		items[i] = it
	}
}
