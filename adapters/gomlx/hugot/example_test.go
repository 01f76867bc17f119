package hugot_test

import (
	"fmt"
	"log"

	"github.com/gomlx/compute"

	_ "github.com/kiln/kiln/adapters/gomlx/hugot"
)

// hugot.NewGoSession asks for its backend in this way.
func Example() {
	backend, err := compute.NewWithConfig("go")
	if err != nil {
		log.Fatal(err)
	}
	defer backend.Finalize()
	fmt.Println(backend.Name())
	// Output: kiln
}
