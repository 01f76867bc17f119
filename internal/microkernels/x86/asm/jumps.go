package asm

import (
	"encoding/binary"
	"errors"
	"math"
)

// jumpOpcodes holds each jump's opcode with a distance of one byte, and of four.
var jumpOpcodes = map[string][2]string{
	"jmp": {"\xeb", "\xe9"},
	"jl":  {"\x7c", "\x0f\x8c"},
	"jge": {"\x7d", "\x0f\x8d"},
	"jg":  {"\x7f", "\x0f\x8f"},
}

// layout says where a program's jumps and labels lie among the bytes of its other instructions.
type layout struct {
	jumps  []jump
	labels map[int64]place
}

// A place comes after so many of those bytes, and so many jumps.
type place struct{ bytes, jumps int }

type jump struct {
	*Inst
	at   int
	long bool
}

// add adds a jump or a label.
func (l *layout) add(in *Inst, at int) {
	if in.Op.Name == "label" {
		l.labels[in.Args[0].Value] = place{at, len(l.jumps)}
	} else {
		l.jumps = append(l.jumps, jump{Inst: in, at: at})
	}
}

func (j jump) append(code []byte, distance int) []byte {
	if j.long {
		return binary.LittleEndian.AppendUint32(append(code, jumpOpcodes[j.Op.Name][1]...), uint32(distance))
	}
	return append(append(code, jumpOpcodes[j.Op.Name][0]...), byte(distance))
}

// join returns the other instructions with the jumps among them, each as short as it can be.
func (l *layout) join(text []byte) ([]byte, error) {
	before := make([]int, len(l.jumps)+1) // the bytes of the jumps before each
	distance := func(i int) int {
		target := l.labels[l.jumps[i].Args[0].Value]
		return target.bytes + before[target.jumps] - l.jumps[i].at - before[i+1]
	}
	for grown := true; grown; {
		grown = false
		for i, j := range l.jumps {
			before[i+1] = before[i] + len(j.append(make([]byte, 0, 6), 0))
		}
		for i, j := range l.jumps {
			if d := distance(i); !j.long && (d < math.MinInt8 || d > math.MaxInt8) {
				l.jumps[i].long, grown = true, true
			}
		}
	}
	code, done := make([]byte, 0, len(text)+before[len(l.jumps)]), 0
	for i, j := range l.jumps {
		if _, found := l.labels[j.Args[0].Value]; !found {
			return nil, j.blame(errors.New("no such label"))
		}
		code, done = j.append(append(code, text[done:j.at]...), distance(i)), j.at
	}
	return append(code, text[done:]...), nil
}
