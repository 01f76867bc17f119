package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/cpuid/v2"
	"gonum.org/v1/gonum/stat"

	"github.com/kiln/kiln/bench/internal/engines"
	"github.com/kiln/kiln/bench/internal/table"
	"github.com/kiln/kiln/bench/internal/workload"
	"github.com/kiln/kiln/internal/microkernels/limits"
)

// row is one workload's results.
type row struct {
	spec       string
	class      workload.Class
	operations float64
	limit      time.Duration
	outcomes   map[*engine]outcome
}

// fastest returns the best time of any of the engines, or 0 if none has one.
func (r row) fastest(among ...*engine) time.Duration {
	var all outcome
	for _, e := range among {
		all = append(all, r.outcomes[e]...)
	}
	if t := all.best(); t != nil {
		return t.call()
	}
	return 0
}

// ratio compares one of kiln's engines with a baseline.
type ratio struct {
	engine   *engine
	name     string
	baseline func(row) time.Duration
	format   func(float64) string
}

// of returns 0 if either time is missing.
func (q ratio) of(r row) float64 {
	if own := r.fastest(q.engine); own > 0 {
		return float64(q.baseline(r)) / float64(own)
	}
	return 0
}

// column is a column of the main table.
type column struct {
	title string
	cell  func(row) string
}

// footnote is a cause of failure, and those who met it.
type footnote struct {
	cause string
	who   []string
}

type report struct {
	*settings
	out       io.Writer
	machine   limits.Machine
	ratios    []ratio
	columns   []column
	specWidth int
	table     *table.Table
	rows      []row
	footnotes []*footnote
}

func startReport(out io.Writer, s *settings, machine limits.Machine) *report {
	r := &report{settings: s, out: out, machine: machine, ratios: ratios(s.engines), specWidth: len("workload")}
	fmt.Fprintf(out, "%s, %d cores, %s: %.0f GFLOP/s, %.1f GB/s. kiln has %v.\n", cpuid.CPU.BrandName,
		runtime.GOMAXPROCS(0), machine.ISA, machine.Operations/1e9, machine.Bytes/1e9, s.options)
	fmt.Fprintf(out, "Times are in µs. The columns after the limit are about %s.\n", s.engines[0].name)
	for _, p := range s.programs {
		r.specWidth = max(r.specWidth, len(p.Spec))
	}
	r.chooseColumns()
	header := []string{"workload"}
	for _, c := range r.columns {
		header = append(header, c.title)
	}
	r.table = table.Start(out, r.specWidth, 7, header...)
	return r
}

// ratios returns each of kiln's engines against the limit and the peers.
func ratios(selected []*engine) (list []ratio) {
	against := func(e *engine, name, group string) {
		peers := slices.DeleteFunc(slices.Clone(selected), func(p *engine) bool { return !p.answersTo(group) })
		if len(peers) > 0 {
			list = append(list, ratio{e, name, func(r row) time.Duration { return r.fastest(peers...) }, table.Times})
		}
	}
	for _, e := range selected {
		if !e.peer {
			list = append(list, ratio{e, "of limit", func(r row) time.Duration { return r.limit }, table.Percent})
			against(e, "× best peer", "peers")
		}
		if strings.HasPrefix(e.name, "kiln-gorgonia") {
			against(e, "× tape", "tape")
		}
		if e.name == "kiln-gorgonia" {
			against(e, "× kiln", "kiln")
		}
	}
	return list
}

// chooseColumns gives every engine's time, and more about the first engine.
func (r *report) chooseColumns() {
	add := func(title string, cell func(row) string) { r.columns = append(r.columns, column{title, cell}) }
	if r.routes != nil {
		add("drawn through", func(row row) string { return row.outcomes[drawn][0].variant })
	}
	for _, e := range r.engines {
		add(e.name, func(row row) string { return r.timeCell(row.outcomes[e]) })
	}
	add("limit", func(row row) string { return table.In(time.Microsecond, row.limit) })
	first := r.engines[0]
	for _, q := range r.ratios {
		if q.engine == first {
			add(q.name, func(row row) string {
				if q.of(row) == 0 {
					return ""
				}
				return q.format(q.of(row))
			})
		}
	}
	about := func(e *engine, title string, cell func(*trial) string) {
		add(title, func(row row) string {
			if t := row.outcomes[e].best(); t != nil {
				return cell(t)
			}
			return ""
		})
	}
	about(first, "error", errorCell)
	about(first, "first ms", firstCell)
	if i := slices.IndexFunc(r.engines, func(e *engine) bool { return strings.HasPrefix(e.name, "backend") }); i >= 0 {
		about(r.engines[i], "compile ms", func(t *trial) string { return table.In(time.Millisecond, engines.Median(t.compiles)) })
	}
}

func errorCell(t *trial) string { return fmt.Sprintf("%.0e", t.relativeError) }

func firstCell(t *trial) string { return table.In(time.Millisecond, engines.Median(t.firsts)) }

func (r *report) timeCell(o outcome) string {
	var words []string
	switch {
	case o.best() != nil:
		words = append(words, table.In(time.Microsecond, o.best().call()))
	case o[0].absent:
		words = append(words, "absent")
	case slices.ContainsFunc(o, func(t *trial) bool { return t.wrong }):
		words = append(words, "WRONG")
	}
	for _, t := range o {
		if t.failure != "" {
			words = append(words, r.footnote(t))
		}
	}
	return strings.Join(slices.Compact(words), " ")
}

// footnote records a trial's failure, and returns its mark.
func (r *report) footnote(t *trial) string {
	i := slices.IndexFunc(r.footnotes, func(f *footnote) bool { return f.cause == t.failure })
	if i < 0 {
		i, r.footnotes = len(r.footnotes), append(r.footnotes, &footnote{cause: t.failure})
	}
	if f := r.footnotes[i]; !slices.Contains(f.who, t.variant) {
		f.who = append(f.who, t.variant)
	}
	return fmt.Sprintf("[%d]", i+1)
}

func (r *report) add(p *workload.Program, outcomes map[*engine]outcome) {
	cost := p.Cost()
	limit := time.Duration(r.machine.Seconds(cost.Operations, cost.Traffic) * float64(time.Second))
	added := row{p.Spec, cost.Class, cost.Operations, max(limit, 1), outcomes}
	cells := []string{p.Spec}
	for _, c := range r.columns {
		cells = append(cells, c.cell(added))
	}
	r.table.Row(cells...)
	r.rows = append(r.rows, added)
}

// finish prints what follows the main table. It fails if kiln gave a wrong result.
func (r *report) finish() error {
	if len(r.footnotes) > 0 {
		fmt.Fprintln(r.out)
	}
	for i, f := range r.footnotes {
		fmt.Fprintf(r.out, "- [%d] %s: %s\n", i+1, strings.Join(f.who, ", "), f.cause)
	}
	if len(r.rows) > 1 && len(r.ratios) > 0 {
		r.printMeans()
	}
	if r.routes != nil {
		r.printRanking()
	}
	if r.details {
		r.printDetails()
	}
	var versions []string
	var err error
	if r.chart != "" {
		err = r.writeChart(r.chart)
	}
	r.eachTrial(func(_ row, e *engine, t *trial) {
		if t.version != "" && !slices.Contains(versions, t.version) {
			versions = append(versions, t.version)
		}
		if t.wrong && !e.peer {
			err = errors.New("kiln gave a wrong result")
		}
	})
	if len(versions) > 0 {
		fmt.Fprintf(r.out, "\nPeers: %s.\n", strings.Join(versions, ", "))
	}
	return err
}

func (r *report) eachTrial(visit func(row, *engine, *trial)) {
	for _, row := range r.rows {
		for _, e := range r.engines {
			for _, t := range row.outcomes[e] {
				visit(row, e, t)
			}
		}
	}
}

// printMeans says beside each mean how many of the workloads it covers.
func (r *report) printMeans() {
	header, groups := []string{"geometric mean (workloads)", "all"}, [][]row{r.rows}
	for _, class := range workload.Classes {
		if rows := slices.DeleteFunc(slices.Clone(r.rows), func(row row) bool { return row.class != class }); len(rows) > 0 {
			header, groups = append(header, string(class)), append(groups, rows)
		}
	}
	t := table.Start(r.out, len(header[0]), 16, append(header, "least")...)
	for _, q := range r.ratios {
		cells, least := []string{q.engine.name + " " + q.name}, 0.0
		for _, rows := range groups {
			var values []float64
			for _, row := range rows {
				if x := q.of(row); x > 0 {
					values, least = append(values, x), min(cmp.Or(least, x), x)
				}
			}
			cell := fmt.Sprintf("(%d of %d)", len(values), len(rows))
			if len(values) > 0 {
				cell = q.format(stat.GeometricMean(values, nil)) + " " + cell
			}
			cells = append(cells, cell)
		}
		t.Row(append(cells, q.format(least))...)
	}
}

func (r *report) printDetails() {
	t := table.Start(r.out, r.specWidth, 14, "workload", "class", "engine", "µs", "first ms", "peak MB", "error")
	r.eachTrial(func(row row, _ *engine, trial *trial) {
		if trial.failure == "" {
			t.Row(row.spec, string(row.class), trial.variant, table.In(time.Microsecond, trial.call()), firstCell(trial), fmt.Sprint(trial.memory>>20), errorCell(trial))
		}
	})
}
