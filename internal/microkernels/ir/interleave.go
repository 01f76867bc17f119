package ir

// Interleave builds n strands of straight code, and then deals their instructions
// out in turn. A CPU overlaps long chains of dependent instructions only if it
// meets them side by side. A strand may use an earlier one's values, but not
// memory that another writes.
func (b *Builder) Interleave(n int, strand func(i int)) {
	block := b.open[len(b.open)-1].block
	bounds := []int{len(block.Code)}
	for i := range n {
		strand(i)
		bounds = append(bounds, len(block.Code))
	}
	if n < 2 {
		return
	}
	waiting := map[Value]bool{}
	strands := make([][]Value, n)
	for i := range strands {
		strands[i] = append(strands[i], block.Code[bounds[i]:bounds[i+1]]...)
		for _, v := range strands[i] {
			waiting[v] = true
		}
	}
	block.Code = block.Code[:bounds[0]]
	for len(waiting) > 0 {
		for i, code := range strands {
			if len(code) == 0 {
				continue
			}
			if args := b.fn.Instrs[code[0]].Args; !waiting[args[0]] && !waiting[args[1]] && !waiting[args[2]] {
				delete(waiting, code[0])
				block.Code, strands[i] = append(block.Code, code[0]), code[1:]
			}
		}
	}
}
