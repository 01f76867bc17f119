package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/kiln/kiln/bench/internal/table"
)

// writeChart draws each workload's ratio to the fastest peer as a bar, on a logarithmic scale, in SVG.
func (r *report) writeChart(path string) error {
	const width, labels, margin, pitch, top = 760, 290, 56, 18, 32
	list := r.standings()
	if len(list) == 0 {
		return errors.New("-chart needs a workload that both kiln and a peer can run")
	}
	slices.Reverse(list)
	least, most := min(list[len(list)-1].ratio, 1), max(list[0].ratio, 2)
	x := func(ratio float64) float64 {
		return labels + (width-labels-margin)*math.Log(ratio/least)/math.Log(most/least)
	}
	var svg strings.Builder
	element := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	height := top + pitch*len(list) + 8
	element(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12">`, width, height)
	element(`<rect width="100%%" height="100%%" fill="white"/>`)
	element(`<text x="%d" y="18" text-anchor="middle" font-weight="bold">The speed of kiln over the fastest peer's, on a logarithmic scale</text>`, width/2)
	for i, s := range list {
		y, left, right, colour := top+pitch*i, x(1), x(s.ratio), "#2b7bba"
		if s.ratio < 1 {
			left, right, colour = right, left, "#d1603d"
		}
		element(`<text x="%d" y="%d" text-anchor="end">%s</text>`, labels-8, y+11, s.spec)
		element(`<rect x="%.0f" y="%d" width="%.0f" height="13" fill="%s"/>`, left, y, right-left, colour)
		element(`<text x="%.0f" y="%d">%s</text>`, right+5, y+11, table.Times(s.ratio))
	}
	element(`<path d="M%.0f %dV%d" stroke="black"/></svg>`, x(1), top-4, height-8)
	return os.WriteFile(path, []byte(svg.String()), 0o666)
}
