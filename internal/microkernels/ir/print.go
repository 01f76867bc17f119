package ir

import (
	"fmt"
	"math"
	"strings"

	"github.com/kiln/kiln/layouts"
)

func (t Type) String() string {
	switch t {
	case Void:
		return "void"
	case Mask:
		return "mask"
	case Index:
		return "index"
	}
	return layouts.DType(t).String()
}

func (op Op) String() string {
	if !op.valid() {
		return fmt.Sprintf("op(%d)", uint8(op))
	}
	return signatures[op].name
}

// String lists the kernel, one instruction to a line, with constants in place.
func (f *Func) String() string {
	p := &printer{Func: f}
	fmt.Fprintf(p, "kernel(%s) lanes %d {\n", p.declarations(f.Body.Params), f.Lanes)
	for i, m := range f.Buffers {
		place := "argument "
		if m.Scratch {
			place = "scratch+"
		}
		fmt.Fprintf(p, "  b%d: %v[%d] = %s%d\n", i, m.DType, m.Size, place, m.At)
	}
	p.block(f.Body, "")
	return p.Builder.String() + "\n"
}

type printer struct {
	*Func
	strings.Builder
}

// block prints a block's lines and its closing brace.
func (p *printer) block(block *Block, outer string) {
	indent := outer + "  "
	for _, v := range block.Code {
		p.WriteString(indent)
		p.instr(v, indent)
		p.WriteString("\n")
	}
	if len(block.Yield) > 0 {
		fmt.Fprintf(p, "%syield %s\n", indent, list(block.Yield, p.operand))
	}
	p.WriteString(outer + "}")
}

func (p *printer) instr(v Value, indent string) {
	in := &p.Instrs[v]
	if results := p.Defined(v); len(results) > 0 {
		p.WriteString(p.declarations(results) + " = ")
	}
	fmt.Fprintf(p, "%v ", in.Op)
	switch {
	case in.Op == For:
		params := in.Blocks[0].Params
		fmt.Fprintf(p, "v%d from %s below %s step %d", params[0], p.operand(in.Args[0]), p.operand(in.Args[1]), in.Imm)
		for i, init := range in.Inits {
			fmt.Fprintf(p, ", v%d = %s", params[i+1], p.operand(init))
		}
		p.WriteString(" {\n")
		p.block(in.Blocks[0], indent)
	case in.Op == If:
		fmt.Fprintf(p, "%s < %s {\n", p.operand(in.Args[0]), p.operand(in.Args[1]))
		p.block(in.Blocks[0], indent)
		p.WriteString(" else {\n")
		p.block(in.Blocks[1], indent)
	case in.Op.IsTile():
		p.tile(in)
	case in.Op.IsMemory():
		p.access(in)
	case in.Op == DotWords:
		fmt.Fprintf(p, "%v %s", in.Words(), list(in.Args[:], p.operand))
	case in.Op == Permute:
		fmt.Fprintf(p, "%s, %d", list(in.Args[:], p.operand), p.Patterns[in.Imm])
	default:
		p.WriteString(list(in.Args[:], p.operand))
	}
}

func (p *printer) access(in *Instr) {
	address := fmt.Sprint(in.Imm)
	if in.Args[0] != 0 {
		address = strings.TrimSuffix(fmt.Sprintf("%s%+d", p.operand(in.Args[0]), in.Imm), "+0")
	}
	fmt.Fprintf(p, "b%d[%s]", in.Buffer, address)
	if in.Op == Store {
		p.WriteString(", " + p.operand(in.Args[1]))
	}
	if (in.Op == Load || in.Op == Store) && int(in.Count) != p.Lanes {
		fmt.Fprintf(p, " count %d", in.Count)
	}
}

func (p *printer) declarations(values []Value) string {
	return list(values, func(v Value) string { return fmt.Sprintf("v%d: %v", v, p.Instrs[v].Type) })
}

func (p *printer) operand(v Value) string {
	in := &p.Instrs[v]
	switch {
	case in.Op == Ramp:
		return fmt.Sprintf("ramp(%d)", in.Imm)
	case in.Op == LaneMask:
		return fmt.Sprintf("lanes(%#x)", uint64(in.Imm))
	case in.Op != Const:
		return fmt.Sprintf("v%d", v)
	case in.Type == I32:
		return fmt.Sprint(int32(in.Imm))
	case in.Type == U64:
		return fmt.Sprint(uint64(in.Imm))
	case in.Type == F32:
		return formatFloat(math.Float32frombits(uint32(in.Imm)), in.Imm)
	case in.Type == F64:
		return formatFloat(math.Float64frombits(uint64(in.Imm)), in.Imm)
	}
	return fmt.Sprint(in.Imm)
}

// formatFloat shows a NaN's bits, since such constants serve as bit masks.
func formatFloat[T float32 | float64](x T, bits int64) string {
	if math.IsNaN(float64(x)) {
		return fmt.Sprintf("%#x", uint64(bits))
	}
	return fmt.Sprint(x)
}

// list formats the values that are present.
func list(values []Value, format func(Value) string) string {
	var parts []string
	for _, v := range values {
		if v != 0 {
			parts = append(parts, format(v))
		}
	}
	return strings.Join(parts, ", ")
}
