package explain

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
)

// This file lays out a graph. Each group is a card, and phases go down the page. A card
// lists its nodes in order, with an arc from each operand. That takes linear time and room.

const (
	width, widestCard, cardsInRow = 820, 440, 3
	gapX, gapY                    = 20, 30
	titleHeight, lineHeight       = 26, 17
	gutter                        = 44 // for the arcs
	mostLines, letterWidth        = 96, 7
)

type drawing struct {
	Title         string
	Width, Height int
	Cards         []*card
	Edges         []string // paths
}

type card struct {
	*kernel             // or nil, for a call
	Title               string
	X, Y, Width, Height int
	Right               int // where text ends
	Lines               []line
	Arcs                string // a path
	row                 int
}

type line struct {
	Name, Shape, Full, Class string
	Y                        int
}

func draw(title string, f Function, kernels map[*plan.Group]*kernel) drawing {
	d, stored := drawing{Title: title, Width: width, Height: gapY / 3}, map[*graph.Node]bool{}
	for _, decisions := range f.Decisions {
		for _, decision := range decisions {
			stored[decision.Node] = true
		}
	}
	writers, row := map[*plan.Value][]*card{}, 0
	for _, phase := range f.Plan.Phases {
		for groups := range slices.Chunk(phase, cardsInRow) {
			top, cardWidth := d.Height, min((width-2*gapX)/len(groups)-gapX, widestCard)
			for i, g := range groups {
				c := &card{kernel: kernels[g], X: (width-len(groups)*(cardWidth+gapX)+gapX)/2 + i*(cardWidth+gapX), Y: top, Width: cardWidth, row: row}
				c.fill(g, stored)
				d.connect(c, g, writers)
				d.Cards, d.Height = append(d.Cards, c), max(d.Height, top+c.Height+gapY)
			}
			row++
		}
	}
	return d
}

// connect draws an edge from each card that a group waits for, and notes what it writes.
func (d *drawing) connect(to *card, g *plan.Group, writers map[*plan.Value][]*card) {
	const mostWriters = 8 // of a concatenation, whose edges are drawn
	seen := map[*card]bool{}
	for _, v := range g.Needs() {
		for _, from := range writers[v][max(len(writers[v])-mostWriters, 0):] {
			if !seen[from] {
				seen[from], d.Edges = true, append(d.Edges, edge(from, to))
			}
		}
	}
	for _, v := range g.Writes() {
		writers[v] = append(writers[v], to)
	}
}

// edge goes straight down to the next row, and round the right of the cards to a later one.
func edge(from, to *card) string {
	if bottom := from.Y + from.Height; to.row == from.row+1 {
		x0, x1 := from.X+from.Width/2, to.X+to.Width/2
		return fmt.Sprintf("M%d %dV%dC%d %d %d %d %d %d", x0, bottom, to.Y-gapY, x0, to.Y-gapY/3, x1, to.Y-gapY*2/3, x1, to.Y)
	}
	x0, y0, x1, y1 := from.X+from.Width, from.Y+from.Height-lineHeight/2, to.X+to.Width, to.Y+titleHeight/2
	side := min(max(x0, x1)+gapX+12*min(to.row-from.row, 12), width)
	return fmt.Sprintf("M%d %dC%d %d %d %d %d %d", x0, y0, side, y0, side, y1, x1, y1)
}

func (c *card) fill(g *plan.Group, stored map[*graph.Node]bool) {
	mostLetters := (c.Width - gutter) / letterWidth
	c.Height, c.Right = titleHeight, c.Width-10
	if g.Call != nil {
		if c.Title = g.Call.Kind.String(); g.Call.Callee.Routine != nil {
			c.Title = "Go: " + shortened(g.Call.Callee.Routine.Name, mostLetters)
		}
		return
	}
	nodes := nodesOf(c.Decisions, stored)
	var arcs strings.Builder
	heights := map[*graph.Node]int{}
	for _, n := range nodes[:min(len(nodes), mostLines)] {
		l := line{Shape: shortened(n.Shape.String(), mostLetters*2/3), Full: n.String(), Class: "op", Y: c.Height + lineHeight/2}
		l.Name = shortened(nameOf(n), mostLetters-len([]rune(l.Shape)))
		if len(n.Args) == 0 {
			l.Class = "source"
		} else if n.Kind != graph.KindElementwise {
			l.Class = "heavy"
		}
		for _, arg := range n.Args {
			if y, ok := heights[viewed(arg, stored)]; ok {
				bend := gutter - 10 - min(int(4*math.Sqrt(float64(l.Y-y-lineHeight))), gutter-4)
				fmt.Fprintf(&arcs, "M%d %dC%d %d %d %d %d %d", gutter-10, y, bend, y, bend, l.Y, gutter-10, l.Y)
			}
		}
		heights[n], c.Lines, c.Height = l.Y, append(c.Lines, l), c.Height+lineHeight
	}
	if more := len(nodes) - mostLines; more > 0 {
		c.Lines, c.Height = append(c.Lines, line{Name: fmt.Sprint("and ", more, " more"), Class: "source", Y: c.Height + lineHeight/2}), c.Height+lineHeight
	}
	c.Arcs, c.Height = arcs.String(), c.Height+lineHeight/3
}

// nodesOf returns what a group computes, and the sources that it reads, each after
// its operands. Views and scalars are left out, as they are only a part of a load.
func nodesOf(decisions []Decision, stored map[*graph.Node]bool) (nodes []*graph.Node) {
	seen := map[*graph.Node]bool{}
	var visit func(*graph.Node)
	visit = func(n *graph.Node) {
		if seen[n] || n.Kind == graph.KindResult || n.Kind == graph.KindConstant && n.Shape.Size() == 1 {
			return
		}
		seen[n] = true
		for _, arg := range n.Args {
			if arg = viewed(arg, stored); !stored[arg] {
				visit(arg)
			}
		}
		nodes = append(nodes, n)
	}
	for _, d := range decisions {
		visit(d.Node)
	}
	return nodes
}

// viewed returns the node that n is a view of, unless n is itself copied out.
func viewed(n *graph.Node, stored map[*graph.Node]bool) *graph.Node {
	for n.Kind == graph.KindView && !stored[n] {
		n = n.Args[0]
	}
	return n
}

// shortened keeps a text's end, where the names of a model's weights differ.
func shortened(text string, most int) string {
	if letters := []rune(text); len(letters) > most {
		return "…" + string(letters[len(letters)-most+1:])
	}
	return text
}

// Heat returns the opacity of a kernel's heading.
func (k *kernel) Heat() string { return figures(0.05 + 0.06*math.Sqrt(k.Kind.Share)) }
