//go:build (unix || windows) && !ios

#include "textflag.h"

// Another core may have written the code, so this one must fetch anew.
TEXT ·call(SB), NOSPLIT, $16-48
	MOVD code+0(FP), R5
	MOVD buffers+8(FP), R0
	MOVD scratch+16(FP), R1
	MOVD constants+24(FP), R2
	MOVD first+32(FP), R3
	MOVD end+40(FP), R4
	ISB  $15
	CALL (R5)
	RET
