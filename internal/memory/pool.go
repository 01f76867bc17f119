package memory

import (
	"math/bits"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"
	"unsafe"
	"weak"
)

const (
	// There are eight size classes to each doubling, so a block wastes an eighth at most.
	classBits   = 3
	heapClasses = bits.UintSize << classBits
	classes     = 2 * heapClasses // the others are of mapped blocks
	// Large is the size from which a block is on the account. Smaller ones are left to
	// the garbage collector, as a small call has no time to spare for books.
	Large = 256 << 10
	// idleTime is how long a large block may go unused. It is given up within twice that.
	idleTime = 5 * time.Second
)

// Block is memory that can be recycled.
type Block struct {
	Bytes []byte
	class int
	entry entry  // of a large one
	unmap func() // set if it lies outside Go's heap
	stale bool   // it has been idle since the last sweep
}

var small [heapClasses]sync.Pool

// shelf holds the large blocks that wait to be used again. A sync.Pool of them would have
// no bound, and keep them for minutes in a process that has gone quiet.
type shelf struct {
	blocks [classes][]*Block // the latest is last
	bytes  int
}

var idle struct {
	sync.Mutex
	shelf    weak.Pointer[shelf]
	anchor   sync.Pool // alone keeps the shelf alive, so that two collections with no use free it
	capacity int
	sweeping bool // a sweep is due
}

// idleBytes needs idle locked.
func idleBytes() int {
	if s := idle.shelf.Value(); s != nil {
		return s.bytes
	}
	return 0
}

// Get returns a block of size bytes, whose contents are arbitrary.
func (c Cap) Get(size int) (block *Block, err error) {
	block, _, err = c.get(size, false)
	return block, err
}

// GetWorking is Get for memory of which no slice is kept once the block is put back or dropped. If that is
// huge it lies outside Go's heap, where it would give garbage a licence to grow as large.
func (c Cap) GetWorking(size int) (block *Block, err error) {
	block, _, err = c.get(size, size >= hugePage)
	return block, err
}

// GetZeros returns a block of size zeros.
func (c Cap) GetZeros(size int) (*Block, error) {
	block, zeros, err := c.get(size, false)
	if err == nil && !zeros {
		Clear(block.Bytes)
	}
	return block, err
}

func (c Cap) get(size int, outside bool) (block *Block, zeros bool, err error) {
	last := max(size, Alignment) - 1
	shift := bits.Len(uint(last)) - classBits - 1
	class, whole := shift<<classBits+last>>shift, (last>>shift+1)<<shift
	if outside {
		class += heapClasses
	}
	if whole >= Large {
		block = reuse(class)
	} else {
		block, _ = small[class].Get().(*Block)
	}
	if zeros = block == nil; zeros {
		if block, err = c.newBlock(class, whole, outside); err != nil {
			return nil, false, err
		}
	}
	block.Bytes = block.Bytes[:size]
	if poisoners.Load() > 0 {
		Fill(block.Bytes, 0xff)
		zeros = false
	}
	return block, zeros, nil
}

func (c Cap) newBlock(class, size int, outside bool) (b *Block, err error) {
	if b = (&Block{class: class}); size < Large {
		b.Bytes = New(size)
		return b, nil
	}
	if outside {
		err = c.mapped(size, func(data []byte, unmap func()) {
			b.Bytes, b.unmap, b.entry = data, sync.OnceFunc(unmap), track((*byte)(unsafe.Pointer(b)), Buffers, size)
			runtime.AddCleanup(b, func(unmap func()) { unmap() }, b.unmap)
		})
	}
	if b.Bytes == nil && err == nil {
		b.Bytes, b.entry, err = c.allocate(size, Buffers, New)
	}
	return b, err
}

func reuse(class int) *Block {
	idle.Lock()
	defer idle.Unlock()
	s := idle.shelf.Value()
	if s == nil || len(s.blocks[class]) == 0 {
		return nil
	}
	last := len(s.blocks[class]) - 1
	b := s.blocks[class][last]
	s.blocks[class], s.bytes = slices.Delete(s.blocks[class], last, last+1), s.bytes-cap(b.Bytes)
	return b
}

// Put recycles the block, which must not be used again.
func (b *Block) Put() {
	if cap(b.Bytes) < Large {
		small[b.class].Put(b)
	} else if !b.wait() {
		b.giveUp()
	}
}

// wait makes a block idle, if there is room.
func (b *Block) wait() bool {
	idle.Lock()
	defer idle.Unlock()
	if idle.capacity == 0 {
		idle.capacity = Machine() / 4
	}
	s := idle.shelf.Value()
	if s == nil {
		s = &shelf{}
		idle.shelf = weak.Make(s)
	}
	idle.anchor.Get()
	idle.anchor.Put(s)
	if s.bytes+cap(b.Bytes) > idle.capacity {
		return false
	}
	b.stale, s.blocks[b.class], s.bytes = false, append(s.blocks[b.class], b), s.bytes+cap(b.Bytes)
	if !idle.sweeping {
		idle.sweeping = true
		time.AfterFunc(idleTime, sweep)
	}
	return true
}

// giveUp returns a block's pages to the system now. In the heap, its addresses go when it is collected.
func (b *Block) giveUp() {
	if b.unmap != nil {
		b.unmap()
	} else {
		Discard(b.Bytes[:cap(b.Bytes)])
	}
	b.entry.close()
}

// SetIdleCapacity bounds the bytes of idle blocks. With 0, that is a quarter of the machine's.
func SetIdleCapacity(bytes int) {
	idle.Lock()
	idle.capacity = bytes
	over := bytes > 0 && idleBytes() > bytes
	idle.Unlock()
	if over {
		dropIdle(true)
	}
}

// sweep recurs only while some block is idle, so a quiet process has no timer.
func sweep() {
	dropIdle(false)
	idle.Lock()
	defer idle.Unlock()
	if idle.sweeping = idleBytes() > 0; idle.sweeping {
		time.AfterFunc(idleTime, sweep)
	}
}

// dropIdle gives up all idle blocks, or else those that the last sweep saw too.
func dropIdle(all bool) {
	var dropped []*Block
	idle.Lock()
	for s, class := idle.shelf.Value(), 0; s != nil && class < classes; class++ {
		s.blocks[class] = slices.DeleteFunc(s.blocks[class], func(b *Block) bool {
			drop := all || b.stale
			if b.stale = true; drop {
				dropped, s.bytes = append(dropped, b), s.bytes-cap(b.Bytes)
			}
			return drop
		})
	}
	idle.Unlock()
	for _, b := range dropped {
		b.giveUp()
	}
}

// Discard may give up the whole pages of a large block, whose contents become arbitrary.
func Discard(data []byte) {
	if page := os.Getpagesize(); len(data) >= 4*page {
		Evict(aligned(data, len(data)&^(page-1)-page, page))
	}
}
