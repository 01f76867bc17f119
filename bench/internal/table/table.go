// Package table prints the benchmarks' results as Markdown.
package table

import (
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// Table prints a row at a time, so that a long run shows its progress.
type Table struct {
	out    io.Writer
	widths []int
}

// Start prints the header. The first column is aligned left, and the others right.
func Start(out io.Writer, firstWidth, leastWidth int, header ...string) *Table {
	t := &Table{out, []int{firstWidth}}
	rule := []string{strings.Repeat("-", firstWidth)}
	for _, title := range header[1:] {
		width := max(utf8.RuneCountInString(title), leastWidth)
		t.widths, rule = append(t.widths, width), append(rule, strings.Repeat("-", width-1)+":")
	}
	fmt.Fprintln(out)
	t.Row(header...)
	t.Row(rule...)
	return t
}

// Row prints a row.
func (t *Table) Row(cells ...string) {
	fmt.Fprintf(t.out, "| %-*s |", t.widths[0], cells[0])
	for i, cell := range cells[1:] {
		fmt.Fprintf(t.out, " %*s |", t.widths[1+i], cell)
	}
	fmt.Fprintln(t.out)
}

// In writes a duration in some unit, with three digits or more.
func In(unit, d time.Duration) string {
	x := float64(d) / float64(unit)
	switch {
	case x < 10:
		return fmt.Sprintf("%.2f", x)
	case x < 100:
		return fmt.Sprintf("%.1f", x)
	}
	return message.NewPrinter(language.English).Sprintf("%.0f", x)
}

// Times writes a ratio.
func Times(ratio float64) string { return fmt.Sprintf("%.2f×", ratio) }

// Percent writes a share.
func Percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }
