// Package explain writes one self-contained page about an executable: its graph drawn by
// fusion groups, the reasons for those, and each kernel's schedule, code and time.
package explain

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed" // of the template
	"fmt"
	"html/template"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/moby/sys/atomicwriter"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
)

// Page is all that is known of an executable.
type Page struct {
	Machine, Options  string
	Traversals        []string // their schedules
	CompileTime       time.Duration
	Arena             int
	Operations, Bytes float64    // the most that the machine does in a second
	Functions         []Function // each before the bodies that it calls
}

// Function is a rewritten graph, and what became of it.
type Function struct {
	Graph     graph.Function
	Plan      *plan.Plan
	Decisions map[*plan.Group][]Decision
	Kernels   map[*plan.Group]Kernel
}

// Decision is why a group computes a node.
type Decision struct {
	Node   *graph.Node
	Reason string
}

// Kernel describes a compiled group.
type Kernel struct {
	Schedule, Source string
	Reasons          []string // for each loop
	Time             time.Duration
	Code             *Code // which like groups share
}

// Code is a kernel in each representation.
type Code struct{ Plan, IR, Assembly string }

// view is a Page as the template reads it.
type view struct {
	Page
	Nodes    int
	Time     time.Duration
	Drawings []drawing
	Kernels  []*kernel
	Kinds    []*kind // the slowest first
	Roofline roofline
}

type kernel struct {
	Kernel
	Number, Tasks, Operations, Bytes int
	Work                             string
	Decisions                        []Decision
	First                            *kernel // that has its code
	Kind                             *kind
}

// kind is the kernels that share a key.
type kind struct {
	*kernel
	Count int
	Total time.Duration
	Share float64 // of the time, in percent
}

//go:embed page.html
var source string

// Save writes the page into a folder, under a name that depends only on the graph and the options.
func (p Page) Save(folder string) (file string, err error) {
	page, err := template.New("").Funcs(template.FuncMap{"time": showTime, "count": showCount, "rate": showRate, "name": nameOf}).Parse(source)
	if err != nil {
		return "", err
	}
	var text bytes.Buffer
	if err := page.Execute(&text, newView(p)); err != nil {
		return "", err
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(p.Options + p.Functions[0].Graph.String()))
	file = filepath.Join(folder, fmt.Sprintf("kiln-%x.html", sum[:4]))
	return file, atomicwriter.WriteFile(file, text.Bytes(), 0o644)
}

func newView(p Page) *view {
	v := &view{Page: p}
	kinds, firsts, titles := map[string]*kind{}, map[*Code]*kernel{}, []string{"The graph"}
	for _, f := range p.Functions {
		kernels := map[*plan.Group]*kernel{}
		for _, g := range f.Plan.Groups() {
			k := &kernel{Kernel: f.Kernels[g], Number: len(v.Kernels) + 1, Tasks: g.Tasks(), Operations: g.Operations(), Bytes: g.Bytes(),
				Work: g.Work(), Decisions: slices.Compact(f.Decisions[g])}
			if k.Kind = kinds[g.Key()]; k.Kind == nil {
				k.Kind = &kind{kernel: k}
				kinds[g.Key()], v.Kinds = k.Kind, append(v.Kinds, k.Kind)
			}
			k.First = cmp.Or(firsts[k.Code], k)
			k.Kind.Count, k.Kind.Total, v.Time = k.Kind.Count+1, k.Kind.Total+k.Time, v.Time+k.Time
			firsts[k.Code], kernels[g], v.Kernels = k.First, k, append(v.Kernels, k)
		}
		v.Nodes, v.Drawings = v.Nodes+len(f.Graph.Live()), append(v.Drawings, draw(titles[0], f, kernels))
		titles = append(bodyTitles(f.Plan), titles[1:]...)
	}
	for _, k := range v.Kinds {
		k.Share = 100 * float64(k.Total) / float64(max(v.Time, 1))
	}
	slices.SortStableFunc(v.Kinds, func(a, b *kind) int { return cmp.Compare(b.Total, a.Total) })
	v.Roofline = plot(v)
	return v
}

func bodyTitles(p *plan.Plan) (titles []string) {
	for _, g := range slices.Concat(p.Phases...) {
		switch {
		case g.Call == nil:
		case g.Call.Kind == graph.KindWhile:
			titles = append(titles, "One step of a While")
		case g.Call.Kind == graph.KindIf:
			titles = append(titles, "The first branch of an If", "The second branch of an If")
		}
	}
	return titles
}

// nameOf says what a node does, or what it is called.
func nameOf(n *graph.Node) string {
	switch n.Kind {
	case graph.KindParameter:
		return cmp.Or(n.Name, "parameter")
	case graph.KindElementwise:
		return n.Op.String()
	case graph.KindReduce, graph.KindScan, graph.KindScatter, graph.KindSegments:
		return n.Kind.String() + " " + n.Op.String()
	}
	return n.Kind.String()
}

func showTime(d time.Duration) string {
	return scaled(float64(d), "ns", "µs", "ms", "s")
}

func showCount(n int) string { return scaled(float64(n), "", "k", "M", "G", "T") }

// showRate is in billions a second.
func showRate(n int, d time.Duration) string { return figures(float64(n) / float64(max(d, 1))) }

func scaled(x float64, units ...string) string {
	for ; x >= 999.5 && len(units) > 1; units = units[1:] {
		x /= 1000
	}
	return figures(x) + " " + units[0]
}

// figures keeps three, and uses no exponent.
func figures(x float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}
