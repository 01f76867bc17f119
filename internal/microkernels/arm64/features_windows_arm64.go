package arm64

import "golang.org/x/sys/windows/registry"

// detect returns the CPU's extensions, from the copies of its ID registers that Windows
// keeps. IsProcessorFeaturePresent does not know FHM, and knows two more only lately.
func detect() features {
	const isar0, isar1 = "CP 4030", "CP 4031"
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, `HARDWARE\DESCRIPTION\System\CentralProcessor\0`, registry.QUERY_VALUE)
	if err != nil {
		return 0
	}
	defer func() { _ = key.Close() }()
	var found features
	for f, field := range map[features]struct {
		register string
		at       int
	}{dotProd: {isar0, 44}, fhm: {isar0, 48}, bf16: {isar1, 44}, i8mm: {isar1, 52}} {
		if bits, _, err := key.GetIntegerValue(field.register); err == nil && bits>>field.at&0xf != 0 {
			found |= f
		}
	}
	return found
}
