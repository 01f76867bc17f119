package layouts_test

import (
	"fmt"

	"github.com/kiln/kiln/layouts"
)

func Example() {
	shape := layouts.NewShape(layouts.BFloat16, 2, 3)
	fmt.Println(shape, shape.Bytes(), layouts.RowMajor(shape.Dims))
	fmt.Println(layouts.NewBF16(3.14159).Float(), layouts.NewE4M3(3.14159).Float())

	format := layouts.GGML("Q4_K")
	fmt.Println(format.Codes.Count, "numbers in", format.Bytes, "bytes")
	// Output:
	// bf16[2,3] 12 [3 1]
	// 3.140625 3.25
	// 256 numbers in 144 bytes
}
