package order

import (
	"math/bits"
	"unsafe"

	"github.com/kiln/kiln/internal/memory"
)

const (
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
	block        *memory.Block
	items, spare []item[K]
}

// newSorter prepares to find the first count of so many keys.
func newSorter[K key](keys, count int) sorter[K] {
	room := min(keys, 2*count)
	block := memory.Get(2 * room * int(unsafe.Sizeof(item[K]{})))
	items := unsafe.Slice((*item[K])(unsafe.Pointer(unsafe.SliceData(block.Bytes))), 2*room)
	return sorter[K]{block, items[:room], items[room:]}
}

func (s sorter[K]) release() { s.block.Put() }

// first returns the first count keys in order. At least so many are within the
// bound. It gathers those that are, and each time that it runs out of room it
// keeps the best and tightens the bound, which makes the work linear.
func (s sorter[K]) first(keys []K, count int, bound K) []item[K] {
	items, held := s.items, 0
	for i := within(keys, 0, bound); i < len(keys); i = within(keys, i+1, bound) {
		if held == len(items) {
			radixSort(items, s.spare)
			worst := items[count-1].key
			if worst == ^greatest[K]() {
				return items[:count]
			}
			held, bound = count, worst-1
		}
		items[held] = item[K]{keys[i], int32(i)}
		held++
	}
	radixSort(items[:held], s.spare)
	return items[:count]
}

// within returns the first index from i on whose key is within a bound, or the length.
func within[K key](keys []K, i int, bound K) int {
	for ; uint(i) < uint(len(keys)) && keys[i] > bound; i++ {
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
