package conformance_test

import (
	"fmt"

	"github.com/kiln/kiln/conformance"
)

func Example() {
	for _, c := range conformance.Cases() {
		if c.Name == "add/edges/f32" {
			fmt.Println(c.Name, c.Run("portable"))
		}
	}
	// Output: add/edges/f32 <nil>
}
