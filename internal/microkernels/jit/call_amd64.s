//go:build (unix || windows) && !ios

#include "textflag.h"

// Generated code cannot be preempted, so a loop of calls must stop for the
// garbage collector here, in the stack check that a frame and a call bring.
TEXT ·call(SB), 0, $16-48
	MOVQ code+0(FP), AX
	MOVQ buffers+8(FP), DI
	MOVQ scratch+16(FP), SI
	MOVQ constants+24(FP), DX
	MOVQ first+32(FP), CX
	MOVQ end+40(FP), R8
	CALL AX
	RET
