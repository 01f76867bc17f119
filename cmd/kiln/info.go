package main

import (
	"fmt"
	"io"
	"runtime"
	"text/tabwriter"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/internal/microkernels/targets"
)

// info prints what kiln makes of this machine, under KILN_OPTIONS.
func info(out io.Writer) error {
	opts, err := backend.Options{}.Resolve()
	if err != nil {
		return err
	}
	d, w := targets.Best(opts.ISA).Description(), tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "cpu\t%s, on %s\n", targets.CPU(), runtime.GOOS)
	fmt.Fprintf(w, "cores\t%d, each with %d KiB of L1 and %d KiB of L2\n", runtime.NumCPU(), d.L1>>10, d.L2>>10)
	fmt.Fprintf(w, "target\t%s, with %d vector registers of %d bytes\n", d.Name, d.Registers, d.VectorBytes)
	fmt.Fprintf(w, "options\t%v\n", opts)
	fmt.Fprintf(w, "machine\t%s\n\n", opts.Machine())
	for _, v := range targets.Verdicts(d.Name) {
		fmt.Fprintf(w, "%s\t%s\n", v.Name, v.Why)
	}
	return w.Flush()
}
