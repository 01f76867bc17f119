// Command mlp trains an image classifier with GoMLX and with Gorgonia, once on
// kiln and once on the host's default engine, and prints accuracy and time.
//
//	go run ./examples/mlp
//	go run ./examples/mlp -host gorgonia -data DIR
//	go run ./examples/mlp -convolve -compare=false -data DIR
//
// gomlx.go and gorgonia.go each hold the whole model for one host.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"text/tabwriter"
)

// engine is one way to run the model.
type engine struct {
	host, name string
	build      func(layers []layer) (classifier, error)
}

var engines = slices.Concat(gomlxEngines, gorgoniaEngines)

type config struct {
	host, data string
	epochs     int
	seed       uint64
	compare    bool
	convolve   bool
}

func main() {
	var c config
	flag.StringVar(&c.host, "host", "both", "gomlx, gorgonia or both")
	flag.StringVar(&c.data, "data", "", "a folder of MNIST-format files, gzipped or not (default: made-up images)")
	flag.IntVar(&c.epochs, "epochs", 3, "passes over the training images")
	flag.Uint64Var(&c.seed, "seed", 1, "seed for the first weights and the order of the images")
	flag.BoolVar(&c.compare, "compare", true, "train on the host's default engine as well")
	flag.BoolVar(&c.convolve, "convolve", false, "put two convolutions before the dense layers")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "mlp: unexpected argument %q\n", flag.Arg(0))
		flag.Usage()
		os.Exit(2)
	}
	if err := run(c, os.Stdout, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "mlp:", err)
		os.Exit(1)
	}
}

func run(c config, out, progress io.Writer) error {
	chosen := slices.DeleteFunc(slices.Clone(engines), func(e engine) bool {
		return c.host != "both" && c.host != e.host || !c.compare && e.name != "kiln"
	})
	if len(chosen) == 0 {
		return fmt.Errorf("-host takes gomlx, gorgonia or both, not %q", c.host)
	}
	if c.epochs < 1 {
		return errors.New("-epochs must be at least 1")
	}
	data, err := load(c.data)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%d training and %d test images of %d pixels, in %d classes\n",
		data.train.count(), data.test.count(), data.train.pixels, data.classes)

	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "\nhost\tengine\ttest accuracy\ttraining\ttesting")
	for _, e := range chosen {
		r, err := measure(e, data, c, progress)
		if err != nil {
			return fmt.Errorf("%s on %s: %w", e.host, e.name, err)
		}
		fmt.Fprintf(table, "%s\t%s\t%.2f%%\t%.2f s\t%.1f ms\n",
			e.host, e.name, 100*r.accuracy, r.training.Seconds(), 1000*r.testing.Seconds())
	}
	return table.Flush()
}

func load(dir string) (dataSet, error) {
	if dir == "" {
		return makeUpData(), nil
	}
	return readMNIST(dir)
}
