package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"

	"github.com/klauspost/cpuid/v2"
	"gonum.org/v1/gonum/stat"

	"github.com/kiln/kiln/bench/internal/table"
)

// What a cell says in place of a time.
const (
	lacks  = "lacks"
	failed = "FAILED"
	wrong  = "WRONG"
)

// timing is the time of one call, or the reason why there is none.
type timing struct {
	nanoseconds float64
	word, cause string
}

// keepBest keeps the least of the times, but any failure over them.
func (t *timing) keepBest(other timing) {
	if *t == (timing{}) || other.nanoseconds < t.nanoseconds {
		*t = other
	}
}

func (t timing) String() string {
	if t.nanoseconds == 0 {
		return t.word
	}
	return table.In(time.Microsecond, time.Duration(t.nanoseconds))
}

type row struct {
	name       string
	ours, peer timing
}

// ratio is above 1 where kiln is ahead, and 0 if either time is missing.
func (r *row) ratio() float64 {
	if r.ours.nanoseconds == 0 {
		return 0
	}
	return r.peer.nanoseconds / r.ours.nanoseconds
}

func (r *row) print(t *table.Table) {
	ratio := ""
	if r.ratio() > 0 {
		ratio = table.Times(r.ratio())
	}
	t.Row(r.name, r.ours.String(), r.peer.String(), ratio)
}

type report struct {
	out       io.Writer
	table     *table.Table
	rows      []*row
	summaries [][]string
}

func startReport(out io.Writer, kiln string) *report {
	fmt.Fprintf(out, "%s, %d cores: %s beside GoMLX's Go backend. Times are in µs.\n", cpuid.CPU.BrandName, runtime.GOMAXPROCS(0), kiln)
	return &report{out: out, table: startRows(out, "row")}
}

func startRows(out io.Writer, title string) *table.Table {
	return table.Start(out, 64, 9, title, "kiln", "go", "go/kiln")
}

func (r *report) add(family string, rows []*row) {
	for _, row := range rows {
		row.print(r.table)
	}
	if len(rows) > 0 {
		r.rows, r.summaries = append(r.rows, rows...), append(r.summaries, summary(family, rows))
	}
}

// finish prints what follows the main table. It fails if a row failed on kiln.
func (r *report) finish() (err error) {
	if len(r.rows) == 0 {
		return errors.New("no row matches")
	}
	if slower := behind(r.rows); len(slower) > 0 {
		t := startRows(r.out, "where kiln is behind")
		for _, row := range slower {
			row.print(t)
		}
	}
	t := table.Start(r.out, 26, 6, "family", "rows", "on both", "behind", "geometric mean")
	for _, cells := range append(r.summaries, summary("all", r.rows)) {
		t.Row(cells...)
	}
	fmt.Fprintln(r.out)
	for _, row := range r.rows {
		if row.ours.cause != "" {
			fmt.Fprintf(r.out, "- %s on kiln: %s\n", row.name, row.ours.cause)
		}
		if row.peer.cause != "" {
			fmt.Fprintf(r.out, "- %s on go: %s\n", row.name, row.peer.cause)
		}
		if row.ours.word == failed || row.ours.word == wrong {
			err = errors.New("kiln failed, or gave a wrong result")
		}
	}
	return err
}

// behind returns the rows on which kiln is slower, the worst first.
func behind(rows []*row) []*row {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return r.ratio() == 0 || r.ratio() >= 1 })
	slices.SortFunc(rows, func(a, b *row) int { return cmp.Compare(a.ratio(), b.ratio()) })
	return rows
}

func summary(name string, rows []*row) []string {
	var ratios []float64
	for _, r := range rows {
		if r.ratio() > 0 {
			ratios = append(ratios, r.ratio())
		}
	}
	mean := ""
	if len(ratios) > 0 {
		mean = table.Times(stat.GeometricMean(ratios, nil))
	}
	return []string{name, fmt.Sprint(len(rows)), fmt.Sprint(len(ratios)), fmt.Sprint(len(behind(rows))), mean}
}
