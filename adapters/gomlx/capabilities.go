package gomlx

import (
	"maps"
	"slices"

	"github.com/gomlx/compute"
)

// otherOps are the ops that have a method of their own and no row in a table.
var otherOps = []compute.OpType{
	compute.OpTypeParameter, compute.OpTypeConstant, compute.OpTypeIota,
	compute.OpTypeIdentity, compute.OpTypeOptimizationBarrier, compute.OpTypeSchedulingBarrier,
	compute.OpTypeWhere, compute.OpTypeClamp, compute.OpTypeConvertDType, compute.OpTypeBitcast,
	compute.OpTypeReshape, compute.OpTypeTranspose, compute.OpTypeBroadcastInDim, compute.OpTypeReverse,
	compute.OpTypeSlice, compute.OpTypeConcatenate, compute.OpTypePad, compute.OpTypeGather,
	compute.OpTypeArgMinMax, compute.OpTypeDotGeneral, compute.OpTypeRNGBitGenerator,
	compute.OpTypeFusedActivation, compute.OpTypeFusedActivationVJP,
	compute.OpTypeBatchNormForInference, compute.OpTypeBatchNormForTraining, compute.OpTypeBatchNormGradient,
}

func (d *device) Capabilities() compute.Capabilities {
	return compute.Capabilities{
		Operations: setOf(slices.Concat(otherOps,
			slices.Collect(maps.Keys(unaryRules)), slices.Collect(maps.Keys(binaryRules)), slices.Collect(maps.Keys(reductions)))...),
		DTypes:              setOf(hostTypes[1:]...),
		SharedConstants:     true,
		RNGAlgorithms:       setOf(compute.RNGDefault, compute.RNGPhilox),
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
