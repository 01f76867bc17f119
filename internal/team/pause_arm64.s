#include "textflag.h"

// YIELD takes no time on a core with one thread, and ISB about as long as x86's PAUSE.
TEXT ·pause(SB), NOSPLIT, $0-0
	ISB $15
	RET
