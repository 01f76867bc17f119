package target

import (
	"fmt"
	"testing"
	"testing/fstest"
)

func TestSysfsCaches(t *testing.T) {
	for name, c := range map[string]struct {
		size, sharers, threads string
		want                   int
	}{
		"a private cache":   {"1024K", "00000000,00000001", "00000000,00000001", 1 << 20},
		"a cluster of four": {"2048K", "f", "1", 512 << 10},
		"two threads":       {"1024K", "00000001,00000001", "00000001,00000001", 1 << 20},
		"no size":           {"", "1", "1", 0},
	} {
		cpu := fstest.MapFS{"topology/thread_siblings": {Data: []byte(c.threads + "\n")}}
		for i, cache := range [][]string{{"1", "Data", "64K", c.threads}, {"1", "Instruction", "32K", c.threads}, {"2", "Unified", c.size, c.sharers}, {"3", "Unified", "32768K", "ff"}} {
			for j, file := range []string{"level", "type", "size", "shared_cpu_map"} {
				cpu[fmt.Sprintf("cache/index%d/%s", i, file)] = &fstest.MapFile{Data: []byte(cache[j] + "\n")}
			}
		}
		if l1, l2 := sysfsCaches(cpu); l1 != 64<<10 || l2 != c.want {
			t.Errorf("%s: got %d and %d", name, l1, l2)
		}
	}
}
