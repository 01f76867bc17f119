package kiln

import (
	"cmp"
	"log"
	"slices"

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
