package ir

// Interleave builds n strands of code, and then deals their instructions out in
// turn, a loop or branch counting as one. A CPU overlaps long chains of dependent
// instructions only if it meets them side by side. A strand may use an earlier
// one's values, but not memory that another writes.
func (b *Builder) Interleave(n int, strand func(i int)) {
	block := b.open[len(b.open)-1].block
	bounds, oldest := []int{len(block.Code)}, len(b.fn.Instrs)
	for i := range n {
		strand(i)
		bounds = append(bounds, len(block.Code))
	}
	if n < 2 {
		return
	}
	waiting := make([]bool, len(b.fn.Instrs)-oldest)
	mark := func(v Value, waits bool) {
		for _, defined := range b.fn.Defined(v) {
			waiting[int(defined)-oldest] = waits
		}
	}
	strands := make([][]Value, n)
	for i := range strands {
		strands[i] = append(strands[i], block.Code[bounds[i]:bounds[i+1]]...)
		for _, v := range strands[i] {
			mark(v, true)
		}
	}
	for block.Code = block.Code[:bounds[0]]; len(block.Code) < bounds[n]; {
		for i, code := range strands {
			if len(code) == 0 {
				continue
			}
			ready := true
			b.fn.Reads(code[0], func(operand Value) { ready = ready && (int(operand) < oldest || !waiting[int(operand)-oldest]) })
			if ready {
				mark(code[0], false)
				block.Code, strands[i] = append(block.Code, code[0]), code[1:]
			}
		}
	}
}
