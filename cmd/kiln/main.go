// Command kiln describes and checks kiln on the machine that runs it.
//
//	kiln info
//	kiln conformance [-run regexp] [-cost n] [-part i/n] [-targets list] [-seed n] [-graphs n] [-quick] [-emulated]
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
)

var errUsage = errors.New("usage: kiln info, or kiln conformance [flags]; -help lists the flags")

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "kiln:", err)
		os.Exit(1)
	}
}

func run(args []string, out io.Writer) error {
	if len(args) == 1 && args[0] == "info" {
		return info(out)
	}
	if len(args) == 0 || args[0] != "conformance" {
		return errUsage
	}
	c, err := parseCheck(args[1:])
	if err != nil {
		return err
	}
	return c.run(out)
}
