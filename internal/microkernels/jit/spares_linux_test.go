//go:build amd64 || arm64

package jit

import (
	"os"
	"strings"
	"testing"
)

func TestFreedKernelsLeaveNoHolesAmongMany(t *testing.T) {
	const count = 1000
	mappings := func() int {
		maps, _ := os.ReadFile("/proc/self/maps")
		return strings.Count(string(maps), "\n")
	}
	take := func() []byte {
		pages, err := takePages(1)
		if err != nil {
			t.Fatal(err)
		}
		if pages[0] = 1; makeExecutable(pages) != nil {
			t.Fatal("the pages cannot be made executable")
		}
		return pages
	}
	var all [][]byte
	for range manyKernels + 2*count {
		all = append(all, take())
	}
	before := mappings()
	for i := range count {
		returnPages(all[2*i])
	}
	if after := mappings(); after > before+count/10 {
		t.Errorf("%d mappings have become %d", before, after)
	}
	for i := range count {
		all[2*i] = take()
	}
	for _, pages := range all {
		returnPages(pages)
	}
	stock.Lock()
	defer stock.Unlock()
	if len(stock.spares) > 0 {
		t.Error("spare pages are still mapped")
	}
}
