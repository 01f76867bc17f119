//go:build !ios

package jit

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"syscall"
	"unsafe"
)

// checkSignature looks for the hardened runtime. That lets mprotect succeed, and then kills
// the process as it enters the code, unless the program is signed with an entitlement.
func checkSignature() error {
	const (
		status, entitlements = 0, 7    // CS_OPS_STATUS and CS_OPS_ENTITLEMENTS_BLOB
		hardened             = 0x10000 // CS_RUNTIME
		needed               = "com.apple.security.cs.allow-unsigned-executable-memory"
	)
	if binary.LittleEndian.Uint32(csops(status, 4))&hardened == 0 || bytes.Contains(csops(entitlements, 64<<10), []byte(needed)) {
		return nil
	}
	return errors.New("the program is signed for the hardened runtime without " + needed)
}

// csops asks about the process's signature. A failure leaves zeros.
func csops(operation uintptr, size int) []byte {
	answer := make([]byte, size)
	_, _, _ = syscall.Syscall6(syscall.SYS_CSOPS, uintptr(os.Getpid()), operation, uintptr(unsafe.Pointer(&answer[0])), uintptr(size), 0, 0)
	return answer
}
