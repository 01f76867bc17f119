package target

import (
	"fmt"
	"io/fs"
	"math/bits"
	"os"
	"strconv"
	"strings"
)

func systemCaches() (l1, l2 int) { return sysfsCaches(os.DirFS("/sys/devices/system/cpu/cpu0")) }

// sysfsCaches reads one CPU's folder. Some firmware gives no sizes.
func sysfsCaches(cpu fs.FS) (l1, l2 int) {
	read := func(name string) string {
		data, _ := fs.ReadFile(cpu, name)
		return strings.TrimSpace(string(data))
	}
	count := func(mask string) (cpus int) {
		for part := range strings.SplitSeq(read(mask), ",") {
			set, _ := strconv.ParseUint(part, 16, 32)
			cpus += bits.OnesCount64(set)
		}
		return cpus
	}
	sizes := map[string]int{}
	for i := 0; ; i++ {
		cache := fmt.Sprintf("cache/index%d/", i)
		switch read(cache + "type") {
		case "":
			return sizes["1"], sizes["2"]
		case "Data", "Unified":
			kibibytes, _ := strconv.Atoi(strings.TrimSuffix(read(cache+"size"), "K"))
			cores := count(cache+"shared_cpu_map") / max(count("topology/thread_siblings"), 1)
			sizes[read(cache+"level")] = kibibytes << 10 / max(cores, 1)
		}
	}
}
