//go:build (unix || windows) && !ios

#include "textflag.h"

TEXT ·call(SB), NOSPLIT, $16-48
	MOVQ code+0(FP), AX
	MOVQ buffers+8(FP), DI
	MOVQ scratch+16(FP), SI
	MOVQ constants+24(FP), DX
	MOVQ first+32(FP), CX
	MOVQ end+40(FP), R8
	CALL AX
	RET
