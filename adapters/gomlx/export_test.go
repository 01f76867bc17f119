package gomlx

import (
	"github.com/gomlx/compute"

	"github.com/kiln/kiln/backend"
)

// Stats describes the compilation of a static executable.
func Stats(e compute.Executable) backend.Stats { return e.(*executable).static.Load().compiled.Stats() }

// KeptSpecialisations is the bound of a stage's cache.
const KeptSpecialisations = keptSpecialisations

// Specialisations returns how many each stage of an executable holds, or nil for a static one.
func Specialisations(e compute.Executable) (counts []int) {
	if p := e.(*executable).dynamic.Load(); p != nil {
		for _, s := range p.stages {
			if s.cache == nil {
				counts = append(counts, 0)
			} else {
				counts = append(counts, s.cache.Len())
			}
		}
	}
	return counts
}
