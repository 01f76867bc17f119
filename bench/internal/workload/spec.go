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
var Gorgonia = inPrecisions([]string{"f32", "f64"},
	"mlp:%s:1,64,128,128,10",
	"mlp:%s:32,13,512,256,128",
	"mlp:%s:512,479,1024,1024,512,256,1",
	"train:%s:32,64,64,64,10",
	"train:%s:128,784,512,256,10",
	"cnn:%s:32,28,1,16,32",
	"lstm:%s:32,16,64,128",
)

// Training is what the pattern "training" runs.
var Training = []string{
	"train:f32:32,64,64,64,10",
	"train:f32:128,784,512,256,10",
	"cnn:f32:32,28,1,16,32",
	"transformer:f32:16,64,128,4,512,2",
	"lstm:f32:32,16,64,128",
}

// Paper is what the pattern "paper" runs: the sizes of the oneDNN Graph Compiler's paper.
var Paper = inPrecisions([]string{"f32", "int8"},
	"mlp:%s:32,13,512,256,128",
	"mlp:%s:512,13,512,256,128",
	"mlp:%s:32,479,1024,1024,512,256,1",
	"mlp:%s:512,479,1024,1024,512,256,1",
	"attn:%s:32,8,128,96",
	"attn:%s:32,12,128,64",
	"attn:%s:32,8,384,128",
	"attn:%s:32,16,512,64",
)

// Compressed is what the pattern "compressed" runs.
var Compressed = inPrecisions([]string{"w8", "w4", "q8_0", "q4_0"}, "gated:%s:1,2048,5632", "gated:%s:128,2048,5632")

func inPrecisions(precisions []string, formats ...string) (specs []string) {
	for _, precision := range precisions {
		for _, format := range formats {
			specs = append(specs, fmt.Sprintf(format, precision))
		}
	}
	return specs
}

// expand returns the specs that a pattern names.
func expand(pattern string) []string {
	if suite, ok := map[string][]string{"gorgonia": Gorgonia, "training": Training, "paper": Paper, "compressed": Compressed, "vision": Vision, "unlike": Unlike}[pattern]; ok {
		return suite
	}
	for _, suite := range [][]string{Suite, Gorgonia, Training, Paper, Compressed, Vision, Unlike} {
		specs := slices.DeleteFunc(slices.Clone(suite), func(spec string) bool { return !strings.HasPrefix(spec, pattern+":") })
		if len(specs) > 0 {
			return specs
		}
	}
	return []string{pattern}
}

// Select returns the programs that the patterns name, or the suite if there are
// none. A pattern is a spec, another suite's name, or "kind" or "kind:precision"
// for a part of the first suite that has any.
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
	p.Precision = Type(precision)
	if s, ok := schemes[precision]; ok {
		if p.scheme, p.Precision = &s, F32; !slices.Contains(s.kinds, name) {
			return fmt.Errorf("%s is only for %s", precision, strings.Join(s.kinds, " and "))
		}
	}
	if p.tolerance = precisions[p.Precision].tolerance; p.tolerance == 0 {
		return fmt.Errorf("unknown precision %q; the precisions are %s, %s", precision, names(precisions), names(schemes))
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
		fmt.Fprintf(&text, "  %-12s %s\n", name, kinds[name].sizes)
	}
	return text.String() + "The precisions are " + names(precisions) + ", " + names(schemes) + ".\n"
}

func names[K ~string, V any](table map[K]V) string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(table)) {
		list = append(list, string(name))
	}
	return strings.Join(list, ", ")
}
