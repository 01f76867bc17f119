// Package asm encodes A64 instructions from a table. It takes a list of them, checks
// every operand, and returns machine code or a listing that GNU as accepts.
package asm

import (
	"encoding/binary"
	"fmt"
	"strings"
)

// Inst is an instruction. Its operands are numbers of registers, immediates or
// labels, in the order of its syntax.
type Inst struct {
	Op   *Opcode
	Args [4]int32
}

// New returns an instruction. It panics if the table lacks the name.
func New(name string, args ...int32) Inst {
	in := Inst{Op: Opcodes[name]}
	if in.Op == nil {
		panic("asm: unknown instruction " + name)
	}
	copy(in.Args[:], args)
	return in
}

// Fits reports whether an instruction's last operand can have a value.
func Fits(name string, value int64) bool {
	fields := Opcodes[name].Fields
	return fields[len(fields)-1].holds(value)
}

// String prints the instruction in the syntax of GNU as.
func (in Inst) String() string {
	args := make([]any, len(in.Op.Fields))
	for i := range args {
		args[i] = in.Args[i]
	}
	return fmt.Sprintf(in.Op.format, args...)
}

// Listing prints a program as a source file.
func Listing(code []Inst) string {
	var text strings.Builder
	for _, in := range code {
		fmt.Fprintln(&text, in)
	}
	return text.String()
}

// Assemble returns a program's machine code.
func Assemble(program []Inst) ([]byte, error) {
	places, words := map[int32]int{}, 0
	for _, in := range program {
		if in.Op.Name == "label" {
			places[in.Args[0]] = words
		} else {
			words++
		}
	}
	code := make([]byte, 0, 4*words)
	for _, in := range program {
		if in.Op.Name == "label" {
			continue
		}
		word := in.Op.bits
		for i, field := range in.Op.Fields {
			value, known := int64(in.Args[i]), true
			if field.Role == Label {
				var place int
				place, known = places[in.Args[i]]
				value = int64(place - len(code)/4)
			}
			if !known || !field.holds(value) {
				return nil, fmt.Errorf("asm: operand %d of %q is out of range", i+1, in)
			}
			word += field.encode(uint32(value / field.Step))
		}
		code = binary.LittleEndian.AppendUint32(code, word)
	}
	return code, nil
}
