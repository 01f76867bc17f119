package ir

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
)

// Fingerprint returns a hash that is the same only for kernels that are.
func (f *Func) Fingerprint() [sha256.Size]byte {
	const piece = 1 << 10
	data, hash := make([]byte, 0, 2*piece), sha256.New()
	put := func(numbers ...int64) {
		for _, n := range numbers {
			data = binary.AppendVarint(data, n)
		}
	}
	list := func(lists ...[]Value) {
		for _, values := range lists {
			put(int64(len(values)))
			for _, v := range values {
				put(int64(v))
			}
		}
	}
	put(int64(f.Lanes), int64(f.Scratch), int64(len(f.Buffers)))
	for _, m := range f.Buffers {
		put(int64(m.DType), int64(m.Size), int64(m.At))
		if data = append(data, 0); m.Scratch {
			data[len(data)-1] = 1
		}
	}
	put(int64(len(f.Patterns)))
	data = append(data, slices.Concat(f.Patterns...)...)
	list(f.Body.Params, f.Body.Code)
	for i := range f.Instrs {
		if len(data) > piece {
			hash.Write(data)
			data = data[:0]
		}
		in := &f.Instrs[i]
		put(int64(in.Op), int64(in.Type), int64(in.Count), int64(in.Buffer), in.Imm)
		list(in.Args[:])
		if in.Control != nil {
			list(in.Inits, in.Results)
			for _, b := range in.Blocks {
				list(b.Params, b.Code, b.Yield)
			}
		}
	}
	hash.Write(data)
	return [sha256.Size]byte(hash.Sum(data[:0]))
}
