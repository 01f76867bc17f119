package regalloc_test

import (
	"fmt"

	"github.com/kiln/kiln/internal/microkernels/regalloc"
)

// inst is an instruction of a toy machine.
type inst struct {
	op     string
	to     regalloc.Reg // or none
	from   []regalloc.Reg
	number int // an immediate, a label or a slot's offset
	size   int // of a slot
}

const none regalloc.Reg = -1

type toy struct{}

func (toy) Registers(in *inst, visit func(r *regalloc.Reg, reads, writes bool)) {
	if in.to != none {
		visit(&in.to, in.op == "update" || in.op == "count", true)
	}
	for i := range in.from {
		visit(&in.from[i], true, false)
	}
}

func (toy) Flow(in *inst) (regalloc.Flow, int) {
	flows := map[string]regalloc.Flow{
		"copy": regalloc.Copy, "label": regalloc.Label, "jump": regalloc.Jump, "ifOdd": regalloc.Branch, "ifPositive": regalloc.Branch}
	return flows[in.op], in.number
}

func (toy) Spill(r regalloc.Reg, class *regalloc.Class, offset int) inst {
	return inst{"spill", none, []regalloc.Reg{r}, offset, class.SpillSize}
}

func (toy) Reload(r regalloc.Reg, class *regalloc.Class, offset int) inst {
	return inst{"reload", r, nil, offset, class.SpillSize}
}

// interpret returns what a program prints. It runs virtual and physical registers alike.
func interpret(code []inst) (printed []int, err error) {
	labels := map[int]int{}
	for i, in := range code {
		if in.op == "label" {
			labels[in.number] = i
		}
	}
	registers, slots := map[regalloc.Reg]int{}, map[int]int{}
	for at, steps := 0, 0; at < len(code); at, steps = at+1, steps+1 {
		if steps > 1e6 {
			return nil, fmt.Errorf("still running at %d", at)
		}
		in, x := code[at], 0
		for _, r := range in.from {
			value, ok := registers[r]
			if !ok {
				return nil, fmt.Errorf("instruction %d reads register %d, which is unset", at, r)
			}
			x = x*1_000_003 + value
		}
		switch in.op {
		case "set":
			registers[in.to] = in.number
		case "copy":
			registers[in.to] = x
		case "mix":
			registers[in.to] = x ^ x>>7 + in.number
		case "update":
			registers[in.to] = registers[in.to]*31 + x>>3
		case "count":
			registers[in.to]--
		case "print":
			printed = append(printed, x)
		case "spill":
			for i := range in.size { // so that overlapping slots spoil each other
				slots[in.number+i] = x
			}
		case "reload":
			for i := range in.size {
				registers[in.to] = slots[in.number]
				if slots[in.number+i] != slots[in.number] {
					return nil, fmt.Errorf("instruction %d reads a slot that another overlaps", at)
				}
			}
		}
		if in.op == "jump" || in.op == "ifOdd" && x&1 != 0 || in.op == "ifPositive" && x > 0 {
			at = labels[in.number]
		}
	}
	return printed, nil
}

// writer makes a program on virtual registers.
type writer struct {
	regs   regalloc.Registers
	code   []inst
	labels int
}

func (w *writer) emit(op string, to regalloc.Reg, number int, from ...regalloc.Reg) regalloc.Reg {
	w.code = append(w.code, inst{op: op, to: to, from: from, number: number})
	return to
}

func (w *writer) variable(class *regalloc.Class, value int) regalloc.Reg {
	return w.emit("set", w.regs.Variable(class), value)
}

func (w *writer) label() int {
	w.labels++
	return w.labels
}

// loop returns the label of its top.
func (w *writer) loop(class *regalloc.Class, trips int, body func()) int {
	counter, top := w.variable(class, trips), w.label()
	w.emit("label", none, top)
	body()
	w.emit("count", counter, 0)
	w.emit("ifPositive", none, top, counter)
	return top
}

func (w *writer) branch(condition regalloc.Reg, even, odd func()) {
	otherwise, done := w.label(), w.label()
	w.emit("ifOdd", none, otherwise, condition)
	even()
	w.emit("jump", none, done)
	w.emit("label", none, otherwise)
	odd()
	w.emit("label", none, done)
}
