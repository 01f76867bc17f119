//go:build unix && !ios

#include "textflag.h"

#define ISH $11

TEXT ·cacheType(SB), NOSPLIT, $0-8
	MRS  CTR_EL0, R0
	MOVD R0, ret+0(FP)
	RET

TEXT ·clean(SB), NOSPLIT, $0-32
	MOVD code_base+0(FP), R0
	MOVD code_len+8(FP), R1
	MOVD line+24(FP), R2
	ADD  R0, R1

next:
	DC  CVAU, R0
	ADD R2, R0
	CMP R1, R0
	BLO next
	RET

TEXT ·invalidate(SB), NOSPLIT, $0-32
	MOVD code_base+0(FP), R0
	MOVD code_len+8(FP), R1
	MOVD line+24(FP), R2
	ADD  R0, R1
	DSB  ISH

next:
	WORD $0xd50b7520 // IC IVAU, R0, which Go's assembler lacks
	ADD  R2, R0
	CMP  R1, R0
	BLO  next
	DSB  ISH
	RET
