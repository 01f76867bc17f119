package memory

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Size is a number of bytes.
type Size int

var units = []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB"}

// String writes a size for people.
func (s Size) String() string {
	unit, amount := 0, float64(s)
	for ; amount >= 1024 && unit < len(units)-1; unit++ {
		amount /= 1024
	}
	return fmt.Sprintf("%.4g %s", amount, units[unit])
}

// ParseSize reads a positive size such as "4096", "512MiB", "512M" or "1.5GB". As in
// Kubernetes, units count in thousands, or with an i in 1024s.
func ParseSize(text string) (bytes int, ok bool) {
	number, base, scale := strings.TrimSuffix(strings.ToUpper(text), "B"), 1000.0, 1.0
	number, binary := strings.CutSuffix(number, "I")
	if binary {
		base = 1024
	}
	if last := len(number) - 1; last > 0 {
		if power := strings.IndexByte("KMGT", number[last]) + 1; power > 0 {
			number, scale = number[:last], math.Pow(base, float64(power))
		}
	}
	amount, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	amount *= scale
	return int(amount), err == nil && amount >= 1 && amount < math.MaxInt && (!binary || scale > 1)
}
