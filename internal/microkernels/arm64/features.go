//go:build !(windows && arm64)

package arm64

import "github.com/klauspost/cpuid/v2"

// detect returns the CPU's extensions. cpuid reads Linux's HWCAP words and the sysctls of macOS.
func detect() features {
	var found features
	for f, id := range map[features]cpuid.FeatureID{dotProd: cpuid.ASIMDDP, fhm: cpuid.FHM, i8mm: cpuid.I8MM, bf16: cpuid.BF16} {
		if cpuid.CPU.Has(id) {
			found |= f
		}
	}
	return found
}
