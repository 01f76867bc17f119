package kiln

import (
	"cmp"
	"fmt"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/layouts"
)

// This file is how a run changes values in place, and leaves them alone if it fails.

// change is the value that a run leaves in a parameter's place.
type change struct{ parameter, next *graph.Node }

// update has each run that succeeds overwrite a parameter's value.
func (c *compiler) update(parameter, next *graph.Node) {
	c.changes = append(c.changes, change{parameter, next})
}

// addUpdates makes each change wait for all that can fail the run, since it is made in place.
func (c *compiler) addUpdates() {
	failures := c.alarms
	if c.lastCall != nil {
		failures = append(failures, graph.Apply(graph.OpNot, c.lastCall))
	}
	var failed *graph.Node
	for _, failure := range failures {
		failed = graph.Apply(graph.OpOr, cmp.Or(failed, failure), failure)
	}
	for _, u := range c.changes {
		if failed != nil {
			u.next = graph.Select(failed, u.parameter, u.next)
		}
		c.program.updates = append(c.program.updates, update{c.inputOf[u.parameter], c.addOutput(u.next)})
	}
}

// addAlarms watches every float that the run computes, fused away or not.
func (c *compiler) addAlarms() {
	for _, n := range c.nodes {
		value := c.translated[n]
		if value == nil || !isComputed(n) || !value.Shape.DType.Is(layouts.Float) {
			continue
		}
		if c.settings.watchNaN {
			c.alarm(nn.IsNaN(value), fmt.Errorf("kiln: NaN found in %s", describe(n)))
		}
		if c.settings.watchInf {
			c.alarm(nn.IsInf(value), fmt.Errorf("kiln: Inf found in %s", describe(n)))
		}
	}
}

// alarm makes a run fail with err if any element of found is true.
func (c *compiler) alarm(found *graph.Node, err error) {
	raised := graph.Reduce(graph.OpOr, flat(found), 0)
	c.alarms, c.program.alarms = append(c.alarms, raised), append(c.program.alarms, alarm{c.addOutput(raised), err})
}
