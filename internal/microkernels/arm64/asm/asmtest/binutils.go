// Package asmtest compares the A64 encoder with GNU as.
package asmtest

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/microkernels/arm64/asm"
)

// Debian and its kin give the assembler this name on every host, native or cross.
const assembler = "aarch64-linux-gnu-as"

// Compare checks that asm encodes each program as GNU as encodes its listing. It skips
// the test if GNU as is absent, unless CI is set.
func Compare(t *testing.T, programs ...[]asm.Inst) {
	t.Helper()
	if _, err := exec.LookPath(assembler); err != nil && os.Getenv("CI") == "" {
		t.Skipf("the byte check needs GNU binutils for arm64 (binutils-aarch64-linux-gnu): %v", err)
	}
	var source strings.Builder
	var ours []byte
	for i, program := range programs {
		code, err := asm.Assemble(program)
		if err != nil {
			t.Fatal(err)
		}
		ours = append(ours, code...)
		source.WriteString(strings.ReplaceAll(asm.Listing(program), ".L", fmt.Sprint(".L", i, "_")))
	}
	theirs := assemble(t, source.String())
	if len(ours) != len(theirs) || len(ours) == 0 {
		t.Fatalf("%d bytes, and GNU as makes %d", len(ours), len(theirs))
	}
	reported := map[*asm.Opcode]bool{}
	for i, in := range slices.DeleteFunc(slices.Concat(programs...), func(in asm.Inst) bool { return in.Op.Name == "label" }) {
		if got, want := ours[4*i:4*i+4], theirs[4*i:4*i+4]; !bytes.Equal(got, want) && !reported[in.Op] {
			reported[in.Op] = true
			t.Errorf("%v is %x, and GNU as makes it %x", in, got, want)
		}
	}
}

func assemble(t *testing.T, source string) []byte {
	name := filepath.Join(t.TempDir(), "code.o")
	as := exec.Command(assembler, "--fatal-warnings", "-march=armv8.6-a+fp16+fp16fml", "-o", name)
	as.Stdin = strings.NewReader(source)
	if output, err := as.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%.2000s", assembler, err, output)
	}
	object, err := elf.Open(name)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = object.Close() }()
	code, err := object.Section(".text").Data()
	if err != nil {
		t.Fatal(err)
	}
	return code
}
