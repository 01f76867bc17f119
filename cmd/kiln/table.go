package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/kiln/kiln/conformance"
	"github.com/kiln/kiln/layouts"
)

const passMark, failMark = '+', 'X'

// table has a row for each family of cases, a column for each type, and in each
// cell a mark for each target.
type table struct {
	targets  []string
	families []string
	marks    map[cell][]byte
}

type cell struct {
	family string
	dtype  layouts.DType
}

func newTable(targets []string) *table { return &table{targets: targets, marks: map[cell][]byte{}} }

func (t *table) addRow(family string) {
	if !slices.Contains(t.families, family) {
		t.families = append(t.families, family)
	}
}

// record takes a case's failure, or nil, for each target.
func (t *table) record(c conformance.Case, failures []error) {
	at := cell{c.Family(), c.DType}
	if t.marks[at] == nil {
		t.marks[at] = slices.Repeat([]byte{passMark}, len(t.targets))
	}
	for i, err := range failures {
		if err != nil {
			t.marks[at][i] = failMark
		}
	}
}

func (t *table) String() string {
	var types []layouts.DType
	for _, class := range []layouts.Class{layouts.Logical, layouts.Signed, layouts.Unsigned, layouts.Float, layouts.Complex} {
		types = append(types, slices.SortedStableFunc(slices.Values(layouts.DTypes(class)), func(a, b layouts.DType) int { return a.Size() - b.Size() })...)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Marks are for %s: %c passes, %c fails, . has no case.\n\n", strings.Join(t.targets, ", "), passMark, failMark)
	w := tabwriter.NewWriter(&text, 0, 0, 1, ' ', 0)
	row := func(title string, entry func(layouts.DType) string) {
		fmt.Fprint(w, title)
		for _, dtype := range types {
			fmt.Fprint(w, "\t", entry(dtype))
		}
		fmt.Fprintln(w)
	}
	row("", layouts.DType.String)
	for _, family := range t.families {
		row(family, func(dtype layouts.DType) string { return cmp.Or(string(t.marks[cell{family, dtype}]), ".") })
	}
	w.Flush()
	return text.String()
}
