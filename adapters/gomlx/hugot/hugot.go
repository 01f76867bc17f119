// Package hugot puts the pipelines of github.com/knights-analytics/hugot on kiln.
// Import it for its side effect, and use hugot.NewGoSession as before:
//
//	import _ "github.com/kiln/kiln/adapters/gomlx/hugot"
//
// hugot ignores GOMLX_BACKEND and asks for the backend named "go", so this package
// gives kiln that name too, for the whole process. Options come from KILN_OPTIONS.
package hugot

import (
	"os"

	"github.com/gomlx/compute"
	_ "github.com/gomlx/compute/gobackend" // so that it registers first, and is replaced

	"github.com/kiln/kiln/adapters/gomlx"
	"github.com/kiln/kiln/backend"
)

func init() { compute.Register("go", open) }

// open makes frozen the default. hugot passes weights as parameters and never changes
// them in place, so they can be packed once.
func open(config string) (compute.Backend, error) {
	if defaults, _ := backend.ParseOptions(os.Getenv(backend.OptionsVariable)); defaults.Frozen == "" {
		config = "frozen," + config
	}
	return gomlx.New(config)
}
