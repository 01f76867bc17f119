// Package workload defines what the benchmark runs. It turns a spec such as
// "mlp:f32:32,13,512,256,128" into a Program: a short list of operations that
// every engine translates, with its data, its cost and its right answer.
package workload

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Suite is what the benchmark runs by default.
var Suite = []string{
	"mlp:f32:1,64,128,128,10",
	"mlp:f32:32,13,512,256,128",
	"mlp:f32:512,479,1024,1024,512,256,1",
	"mlp:bf16:512,479,1024,1024,512,256,1",
	"gated:f32:1,2048,5632",
	"gated:bf16:1,2048,5632",
	"gated:f32:128,2048,5632",
	"gated:bf16:128,2048,5632",
	"attn:f32:4,12,384,64",
	"encoder:f32:1,32,384,12,1536",
	"encoder:f32:16,128,384,12,1536",
	"chain:f32:4096,1024",
	"train:f32:32,64,64,64,10",
	"train:f32:128,784,512,256,10",
	"conv:f32:8,56,64",
	"gnn:f32:100000,1000000,64",
	"gnn:f32:2000000,16000000,1",
}

// Gorgonia is what the pattern "gorgonia" runs: models of the kinds that it is used for.
var Gorgonia = func() (specs []string) {
	for _, precision := range []Type{F32, F64} {
		for _, format := range []string{
			"mlp:%s:1,64,128,128,10",
			"mlp:%s:32,13,512,256,128",
			"mlp:%s:512,479,1024,1024,512,256,1",
			"train:%s:32,64,64,64,10",
			"train:%s:128,784,512,256,10",
			"cnn:%s:32,28,1,16,32",
			"lstm:%s:32,16,64,128",
		} {
			specs = append(specs, fmt.Sprintf(format, precision))
		}
	}
	return specs
}()

// expand returns the specs that a pattern names.
func expand(pattern string) []string {
	if pattern == "gorgonia" {
		return Gorgonia
	}
	for _, suite := range [][]string{Suite, Gorgonia} {
		specs := slices.DeleteFunc(slices.Clone(suite), func(spec string) bool { return !strings.HasPrefix(spec, pattern+":") })
		if len(specs) > 0 {
			return specs
		}
	}
	return []string{pattern}
}

// Select returns the programs that the patterns name, or the suite if there are
// none. A pattern is a spec, "gorgonia", or "kind" or "kind:precision" for a part of
// the suite, or else of Gorgonia.
func Select(patterns []string) ([]*Program, error) {
	if len(patterns) == 0 {
		patterns = Suite
	}
	var programs []*Program
	for _, pattern := range patterns {
		for _, spec := range expand(pattern) {
			p, err := Parse(spec)
			if err != nil {
				return nil, err
			}
			programs = append(programs, p)
		}
	}
	return programs, nil
}

// Parse returns the program of a spec, which is written "kind:precision:sizes".
func Parse(spec string) (*Program, error) {
	p := &Program{Spec: spec}
	if err := p.define(); err != nil {
		return nil, fmt.Errorf("workload %q: %w", spec, err)
	}
	return p, nil
}

func (p *Program) define() error {
	name, rest, _ := strings.Cut(p.Spec, ":")
	precision, list, _ := strings.Cut(rest, ":")
	k, ok := kinds[name]
	if !ok {
		return fmt.Errorf("unknown kind %q; the kinds are %s", name, names(kinds))
	}
	if p.Precision = Type(precision); precisions[p.Precision].size == 0 {
		return fmt.Errorf("unknown precision %q; the precisions are %s", precision, names(precisions))
	}
	fields, wanted := strings.Split(list, ","), strings.Count(k.sizes, ",")+1
	if list == "" || len(fields) < wanted || len(fields) > wanted && !strings.HasSuffix(k.sizes, "…") {
		return fmt.Errorf("%s takes the sizes %s", name, k.sizes)
	}
	sizes := make([]int, len(fields))
	for i, field := range fields {
		n, err := strconv.Atoi(field)
		if err != nil || n < 1 {
			return fmt.Errorf("size %q is not a positive whole number", field)
		}
		sizes[i] = n
	}
	if err := k.define(p, sizes); err != nil {
		return err
	}
	for _, v := range p.Values {
		elements := 1.0
		for _, n := range v.Dims {
			elements *= float64(n)
		}
		if elements > math.MaxInt32 {
			return fmt.Errorf("a tensor of dimensions %v is too large", v.Dims)
		}
	}
	return nil
}

// Usage lists the kinds with their sizes, and the precisions.
func Usage() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(kinds)) {
		fmt.Fprintf(&text, "  %-8s %s\n", name, kinds[name].sizes)
	}
	return text.String() + "The precisions are " + names(precisions) + ".\n"
}

func names[K ~string, V any](table map[K]V) string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(table)) {
		list = append(list, string(name))
	}
	return strings.Join(list, ", ")
}
