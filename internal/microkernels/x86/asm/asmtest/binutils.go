package asmtest

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/microkernels/x86/asm"
)

// Debian and its kin give binutils these names on every host, native or cross.
const (
	assembler    = "x86_64-linux-gnu-as"
	disassembler = "x86_64-linux-gnu-objdump"
)

const maxReports = 20

// NeedBinutils skips the test if GNU binutils for x86-64 is absent, unless CI is set.
func NeedBinutils(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath(assembler); err != nil && os.Getenv("CI") == "" {
		t.Skipf("the byte check needs GNU binutils for x86-64 (binutils-x86-64-linux-gnu): %v", err)
	}
}

// Compare checks that asm encodes each program as GNU as encodes its listing.
// An instruction may have several encodings, so both are disassembled. Each
// program must end with an instruction, not a label.
func Compare(t *testing.T, programs [][]asm.Inst, avx512 bool) {
	t.Helper()
	decoded := disassemble(t, source(t, programs, avx512))
	reports := 0
	for i := range programs {
		ours, theirs := decoded[fmt.Sprint("ours", i)], decoded[fmt.Sprint("theirs", i)]
		if problem := difference(ours, theirs, avx512); problem != "" {
			t.Errorf("program %d: %s", i, problem)
			if reports++; reports == maxReports {
				t.FailNow()
			}
		}
	}
}

// source holds each program twice: as its listing, and as asm's bytes.
func source(t *testing.T, programs [][]asm.Inst, avx512 bool) string {
	var text strings.Builder
	if !avx512 {
		text.WriteString("\t.arch .noavx512f\n")
	}
	for i, program := range programs {
		code, err := asm.Assemble(program, avx512)
		if err != nil {
			t.Fatal(err)
		}
		listing := strings.ReplaceAll(asm.Listing(program), ".L", fmt.Sprint(".L", i, "_"))
		fmt.Fprintf(&text, "theirs%d:\n%sours%[1]d:\n\t.byte %[3]s\n", i, listing,
			strings.ReplaceAll(fmt.Sprintf("% #x", code), " ", ","))
	}
	return text.String()
}

type instruction struct{ address, bytes, text string }

// disassemble assembles a source file, and returns the instructions after each symbol.
func disassemble(t *testing.T, source string) map[string][]instruction {
	object := filepath.Join(t.TempDir(), "code.o")
	as := exec.Command(assembler, "--fatal-warnings", "-o", object)
	as.Stdin = strings.NewReader(source)
	if output, err := as.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", assembler, err, quoteLines(string(output), source))
	}
	dump, err := exec.Command(disassembler, "-dz", "-Mintel", "--insn-width=15", object).Output()
	if err != nil {
		t.Fatalf("%s: %v", disassembler, err)
	}
	decoded, symbol := map[string][]instruction{}, ""
	for line := range strings.Lines(string(dump)) {
		if fields := strings.Split(line, "\t"); len(fields) == 3 {
			decoded[symbol] = append(decoded[symbol], instruction{
				strings.Trim(fields[0], " :"), strings.TrimSpace(fields[1]), strings.Join(strings.Fields(fields[2]), " ")})
		} else if _, name, ok := strings.Cut(line, "<"); ok {
			symbol = strings.TrimSuffix(name, ">:\n")
		}
	}
	return decoded
}

var complaint = regexp.MustCompile(`:(\d+): (.*)`)

// quoteLines puts the assembler's first complaints beside the lines that they are about.
func quoteLines(output, source string) string {
	lines, quoted := strings.Split(source, "\n"), ""
	for _, match := range complaint.FindAllStringSubmatch(output, maxReports) {
		number, _ := strconv.Atoi(match[1])
		quoted += lines[number-1] + "\t" + match[2] + "\n"
	}
	return cmp.Or(quoted, output)
}

func difference(ours, theirs []instruction, avx512 bool) string {
	for i := range min(len(ours), len(theirs)) {
		if !avx512 && strings.HasPrefix(ours[i].bytes, "62") {
			return fmt.Sprintf("AVX2 code holds the EVEX instruction %s", ours[i].text)
		}
		if meaning(ours, i) != meaning(theirs, i) {
			return fmt.Sprintf("instruction %d is %s (%s), and GNU as makes it %s (%s)",
				i, ours[i].text, ours[i].bytes, theirs[i].text, theirs[i].bytes)
		}
	}
	if len(ours) != len(theirs) || len(ours) == 0 {
		return fmt.Sprintf("%d instructions, and GNU as makes %d", len(ours), len(theirs))
	}
	return ""
}

// Writing a constant to half a register clears the other half, so it is a shorter 64-bit move.
var halfMove = regexp.MustCompile(`^mov (?:e(..)|r(\d+)d),0x`)

// meaning returns an instruction's text without what depends on the choice of encoding.
func meaning(code []instruction, i int) string {
	text := strings.TrimPrefix(code[i].text, "{evex} ")
	switch text[0] {
	case 'j':
		fields := strings.Fields(text)
		return fmt.Sprint(fields[0], " to instruction ", slices.IndexFunc(code, func(in instruction) bool { return in.address == fields[1] }))
	case 'm':
		return halfMove.ReplaceAllString(strings.Replace(text, "movabs", "mov", 1), "mov r$1$2,0x")
	}
	return text
}
