package memory

import (
	"math/bits"
	"slices"
	"sync"
	"time"
)

const (
	// There are eight size classes to each doubling, so a block wastes an eighth at most.
	classBits = 3
	classes   = bits.UintSize << classBits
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
	entry entry // of a large one
	stale bool  // it has been idle since the last sweep
}

var small [classes]sync.Pool

// idle holds the large blocks that wait to be used again. A sync.Pool would have
// no bound, and keep them for minutes in a process that has gone quiet.
var idle struct {
	sync.Mutex
	blocks          [classes][]*Block // the latest is last
	bytes, capacity int
	sweeping        bool // a sweep is due
}

// Get returns a block of size bytes, whose contents are arbitrary.
func (c Cap) Get(size int) (block *Block, err error) {
	block, _, err = c.get(size)
	return block, err
}

// GetZeros returns a block of size zeros.
func (c Cap) GetZeros(size int) (*Block, error) {
	block, zeros, err := c.get(size)
	if err == nil && !zeros {
		Clear(block.Bytes)
	}
	return block, err
}

func (c Cap) get(size int) (block *Block, zeros bool, err error) {
	last := max(size, Alignment) - 1
	shift := bits.Len(uint(last)) - classBits - 1
	class, whole := shift<<classBits+last>>shift, (last>>shift+1)<<shift
	if whole >= Large {
		block = reuse(class)
	} else {
		block, _ = small[class].Get().(*Block)
	}
	if zeros = block == nil; zeros {
		if block = (&Block{class: class}); whole < Large {
			block.Bytes = New(whole)
		} else if block.Bytes, block.entry, err = c.allocate(whole, Buffers); err != nil {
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

func reuse(class int) *Block {
	idle.Lock()
	defer idle.Unlock()
	blocks := idle.blocks[class]
	last := len(blocks) - 1
	if last < 0 {
		return nil
	}
	b := blocks[last]
	idle.blocks[class], idle.bytes = slices.Delete(blocks, last, last+1), idle.bytes-cap(b.Bytes)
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
	if idle.bytes+cap(b.Bytes) > idle.capacity {
		return false
	}
	b.stale, idle.blocks[b.class], idle.bytes = false, append(idle.blocks[b.class], b), idle.bytes+cap(b.Bytes)
	if !idle.sweeping {
		idle.sweeping = true
		time.AfterFunc(idleTime, sweep)
	}
	return true
}

// giveUp returns a block's pages to the system now. Its addresses go when it is collected.
func (b *Block) giveUp() {
	Discard(b.Bytes[:cap(b.Bytes)])
	b.entry.close()
}

// SetIdleCapacity bounds the bytes of idle blocks. With 0, that is a quarter of the machine's.
func SetIdleCapacity(bytes int) {
	idle.Lock()
	idle.capacity = bytes
	over := bytes > 0 && idle.bytes > bytes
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
	if idle.sweeping = idle.bytes > 0; idle.sweeping {
		time.AfterFunc(idleTime, sweep)
	}
}

// dropIdle gives up all idle blocks, or else those that the last sweep saw too.
func dropIdle(all bool) {
	var dropped []*Block
	idle.Lock()
	for class, blocks := range idle.blocks[:] {
		idle.blocks[class] = slices.DeleteFunc(blocks, func(b *Block) bool {
			drop := all || b.stale
			if b.stale = true; drop {
				dropped, idle.bytes = append(dropped, b), idle.bytes-cap(b.Bytes)
			}
			return drop
		})
	}
	idle.Unlock()
	for _, b := range dropped {
		b.giveUp()
	}
}
