package asm

import "strings"

// Role is what an operand is to its instruction.
type Role uint8

// The roles. The first three are registers.
const (
	Read Role = 1 << iota
	Written
	Immediate
	Label
	Updated = Read | Written
)

// Field is where an operand goes in an instruction. It holds the multiples of Step from Min to Max.
type Field struct {
	Role           Role
	Min, Max, Step int64
	encode         func(steps uint32) uint32
}

func (f Field) holds(value int64) bool { return value >= f.Min && value <= f.Max && value%f.Step == 0 }

// unsigned returns an immediate that fills so many bits from one on.
func unsigned(at, width int, step int64) Field {
	return Field{Immediate, 0, (1<<width - 1) * step, step, func(n uint32) uint32 { return n << at }}
}

func signed(at, width int) Field {
	return Field{Immediate, -1 << (width - 1), 1<<(width-1) - 1, 1, func(n uint32) uint32 { return n & (1<<width - 1) << at }}
}

// scattered returns an immediate whose bits, the lowest first, go to the given places.
func scattered(places ...int) Field {
	return Field{Immediate, 0, 1<<len(places) - 1, 1, func(n uint32) (bits uint32) {
		for i, at := range places {
			bits |= n >> i & 1 << at
		}
		return bits
	}}
}

func (f Field) as(role Role) Field {
	f.Role = role
	return f
}

// registers gives the letters that stand for registers in a syntax.
var registers = map[rune]Field{
	'D': unsigned(0, 5, 1).as(Written),
	'A': unsigned(0, 5, 1).as(Updated),
	'T': unsigned(0, 5, 1).as(Read),
	'N': unsigned(5, 5, 1).as(Read),
	'M': unsigned(16, 5, 1).as(Read),
	'H': unsigned(16, 4, 1).as(Read),
	'B': {Read, 0, 31, 1, func(n uint32) uint32 { return n<<5 | n<<16 }},
}

// Opcode is one form of an instruction.
type Opcode struct {
	Name   string
	Fields []Field
	format string
	bits   uint32
}

// Opcodes holds the table, by name.
var Opcodes = map[string]*Opcode{}

// define adds a row. In the syntax of its operands, capitals are registers, and each ?
// is the next of the other fields. What follows a slash in the name tells forms apart.
func define(name string, bits uint32, operands string, others ...Field) {
	mnemonic, _, _ := strings.Cut(name, "/")
	op := &Opcode{Name: name, bits: bits, format: "\t" + mnemonic + " "}
	for i, c := range operands {
		field, isRegister := registers[c]
		switch {
		case c == '?':
			field, others = others[0], others[1:]
		case !isRegister:
			op.format += string(c)
			continue
		case operands[i-1] == 'x' || operands[i-1] == 'w':
			field.Max = 30 // 31 is the stack pointer, or zero
		}
		op.Fields, op.format = append(op.Fields, field), op.format+"%d"
	}
	Opcodes[name] = op
}
