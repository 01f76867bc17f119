package memory

import "os"

// Discard may give up the whole pages of a large block, whose contents become arbitrary.
func Discard(data []byte) {
	if page := os.Getpagesize(); len(data) >= 4*page {
		Evict(aligned(data, len(data)&^(page-1)-page, page))
	}
}
