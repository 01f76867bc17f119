package kiln

import (
	"cmp"
	"fmt"
	"log"
	"slices"
	"strings"

	"gorgonia.org/gorgonia"
)

// watchlist is what WithLogger, WithWatchlist and WithValueFmt ask for.
type watchlist struct {
	logger *log.Logger
	format string
	all    bool
	nodes  gorgonia.Nodes
	ids    []gorgonia.NodeID
}

func (w watchlist) has(n *gorgonia.Node) bool {
	return w.all || w.nodes.Contains(n) || slices.Contains(w.ids, gorgonia.NodeID(n.ID()))
}

// addLog prints the watched nodes after each run. Fused code has no instructions to print.
func (c *compiler) addLog() {
	w := c.settings.watchlist
	for _, n := range c.nodes {
		if w.logger == nil || c.translated[n] == nil || !w.has(n) {
			continue
		}
		f := c.forms[n]
		c.deliver(c.output(n), func(data []byte) error {
			w.logger.Printf("%s:\n"+cmp.Or(w.format, "%3.3g"), describe(n), f.value(data))
			return nil
		})
	}
}

// Listing stands in for the tape machine's program, which programs print to debug.
type Listing struct{ source *source }

// Prog returns the nodes that the machine runs.
func (m *Machine) Prog() Listing { return Listing{cmp.Or(m.source, &source{})} }

// Graph returns the graph that the machine runs.
func (l Listing) Graph() *gorgonia.ExprGraph { return l.source.host }

// String has a line for each node, after those of its operands.
func (l Listing) String() string {
	var text strings.Builder
	for _, n := range l.source.nodes {
		fmt.Fprintf(&text, "%%%x\t%s\t%v\n", n.ID(), describe(n), n.Shape())
	}
	return text.String()
}
