// Command classify says what pictures show, with ResNet-50 or another ResNet.
//
//	classify [-model name] picture...
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"image"
	"io"
	"os"
	"slices"

	"github.com/disintegration/imaging"
	"github.com/gomlx/compute"
	_ "golang.org/x/image/webp"

	_ "github.com/kiln/kiln/adapters/gomlx"
	"github.com/kiln/kiln/internal/models/resnet"
)

const shown = 5

func main() {
	name := flag.String("model", resnet.ResNet50, "a folder, or a name on the Hugging Face hub")
	backend := flag.String("backend", "kiln", "GoMLX's backend and its options, such as kiln:winograd=off")
	flag.Parse()
	if err := run(os.Stdout, *backend, *name, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "classify:", err)
		os.Exit(1)
	}
}

func run(out io.Writer, options, name string, files []string) error {
	if len(files) == 0 {
		return errors.New("name one or more JPEG, PNG, GIF or WebP files")
	}
	backend, err := compute.NewWithConfig(options)
	if err != nil {
		return err
	}
	model, err := resnet.Load(backend, name)
	if err != nil {
		return err
	}
	for _, file := range files {
		picture, err := read(file)
		if err != nil {
			return err
		}
		odds, err := model.Classify(picture)
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		fmt.Fprintln(out, file)
		for _, class := range likeliest(odds[0]) {
			fmt.Fprintf(out, "  %5.1f%%  %s\n", 100*odds[0][class], cmp.Or(model.Labels[class], fmt.Sprint("class ", class)))
		}
	}
	return nil
}

func read(file string) (image.Image, error) {
	picture, err := imaging.Open(file, imaging.AutoOrientation(true))
	if err != nil {
		return nil, fmt.Errorf("reading %s as a JPEG, PNG, GIF or WebP picture: %w", file, err)
	}
	return picture, nil
}

func likeliest(odds []float32) []int {
	classes := make([]int, len(odds))
	for i := range classes {
		classes[i] = i
	}
	slices.SortStableFunc(classes, func(a, b int) int { return cmp.Compare(odds[b], odds[a]) })
	return classes[:min(shown, len(classes))]
}
