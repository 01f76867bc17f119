package gomlx

import (
	"maps"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
)

// operations holds the ops that have a method. Each file adds its own.
var operations = setOf(compute.OpTypeParameter, compute.OpTypeConstant)

func supports(ops ...compute.OpType) { maps.Copy(operations, setOf(ops...)) }

func (d *device) Capabilities() compute.Capabilities {
	return compute.Capabilities{
		Operations:          maps.Clone(operations),
		DTypes:              setOf(slices.AppendSeq(slices.DeleteFunc(slices.Clone(hostTypes[1:]), isFloat8), maps.Keys(carriers))...),
		Functions:           true,
		DynamicAxes:         true, //nolint:staticcheck // GoMLX's tests still read it
		DynamicShapes:       compute.DynamicShapesRecompiling,
		DynamicDimDType:     dtypes.Int64,
		SharedConstants:     true,
		RNGAlgorithms:       setOf(slices.Collect(maps.Keys(generators))...),
		DefaultRNGAlgorithm: compute.RNGPhilox,
	}
}

func setOf[T comparable](members ...T) map[T]bool {
	set := make(map[T]bool, len(members))
	for _, member := range members {
		set[member] = true
	}
	return set
}
