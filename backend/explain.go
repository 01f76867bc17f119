package backend

import (
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/explain"
	"github.com/kiln/kiln/internal/graphcompiler/fuse"
	"github.com/kiln/kiln/internal/graphcompiler/lower"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/graphcompiler/schedule"
	"github.com/kiln/kiln/internal/microkernels/limits"
	"github.com/kiln/kiln/internal/microkernels/targets"
)

// This file is the options "verbose" and "explain".

// account is what has been decided for one function.
type account struct{ explain.Function }

// newAccount returns nil unless someone is to hear of f.
func (c *compiler) newAccount(f graph.Function) *account {
	if c.scope == nil || !isOn(c.options.Explain) && !isOn(c.options.Verbose) {
		return nil
	}
	a := &account{explain.Function{Graph: f, Decisions: map[*plan.Group][]explain.Decision{}, Kernels: map[*plan.Group]explain.Kernel{}}}
	c.accounts = append(c.accounts, a)
	return a
}

func (a *account) listener() fuse.Listener {
	if a == nil {
		return nil
	}
	return func(n *graph.Node, g *plan.Group, reason string) {
		a.Decisions[g] = append(a.Decisions[g], explain.Decision{Node: n, Reason: reason})
	}
}

// report tells of a finished compilation.
func (c *compiler) report() error {
	for _, a := range c.accounts {
		for _, g := range a.Plan.Groups() {
			key, k := g.Key(), explain.Kernel{Source: "the cost model", Reasons: schedule.Reasons(g, c.target.Description())}
			if given, ok := c.scheduling.given[key]; ok {
				k.Source = given.Origin
			}
			k.Schedule = Schedule{Group: key, Choices: c.scheduling.used[c.scheduling.places[key]].Choices}.String()
			a.Kernels[g] = k
		}
	}
	if isOn(c.options.Verbose) {
		c.log()
	}
	if isOn(c.options.Explain) {
		if err := c.explain(); err != nil {
			return fmt.Errorf("kiln: option explain: %w", err)
		}
	}
	return nil
}

func (c *compiler) log() {
	var passed []string
	for _, v := range targets.Verdicts(c.options.ISA) {
		if v.Name == c.options.ISA {
			break
		}
		passed = append(passed, v.Name+": "+v.Why)
	}
	slog.Info("kiln: target", "isa", c.options.ISA, "cpu", targets.CPU(), "passed_over", strings.Join(passed, "; "), "options", c.options.String())
	for _, s := range c.scheduling.ofTraversals() {
		slog.Info("kiln: traversal", "schedule", s.String())
	}
	for i, a := range c.accounts {
		for _, g := range a.Plan.Groups() {
			k, fusion := a.Kernels[g], ""
			if decisions := a.Decisions[g]; len(decisions) > 0 {
				fusion = decisions[0].Reason
			}
			slog.Info("kiln: kernel", "function", i, "work", g.Work(), "tasks", g.Tasks(), "schedule", k.Schedule, "from", k.Source,
				"fusion", fusion, "why", strings.Join(k.Reasons, " "))
		}
	}
	slog.Info("kiln: compiled", "kernels", c.stats.Kernels, "cached", c.stats.CacheHits, "arena", c.stats.ArenaBytes, "frontiers", c.stats.Frontiers, "time", rounded(c.stats.CompileTime))
}

// roofs holds the machine's limits for each target and number of threads.
var roofs sync.Map

func (c *compiler) explain() error {
	timing.Lock()
	defer timing.Unlock()
	page := explain.Page{Machine: c.options.Machine(), Options: strings.ReplaceAll(c.options.String(), ",", ", "), CompileTime: c.stats.CompileTime, Arena: c.stats.ArenaBytes}
	measure, _ := roofs.LoadOrStore(page.Machine, sync.OnceValues(func() (limits.Machine, error) { return limits.Glance(c.target, c.threads) }))
	roof, err := measure.(func() (limits.Machine, error))()
	if err != nil {
		return err
	}
	page.Operations, page.Bytes = roof.Operations, roof.Bytes
	for _, s := range c.scheduling.ofTraversals() {
		page.Traversals = append(page.Traversals, s.String())
	}
	for _, a := range c.accounts {
		if err := c.inspect(a); err != nil {
			return err
		}
		page.Functions = append(page.Functions, a.Function)
	}
	file, err := page.Save(c.options.Explain)
	if err == nil {
		slog.Info("kiln: explained", "page", file)
	}
	return err
}

// inspect adds each kernel's time and code to an account.
func (c *compiler) inspect(a *account) error {
	const patience = 3
	groups, listings := a.Plan.Groups(), map[[32]byte]*explain.Code{}
	times, err := c.rehearse(a.Plan).time(patience, groups)
	if err != nil {
		return err
	}
	for i, g := range groups {
		likeness, _ := g.Likeness()
		if listings[likeness] == nil {
			fn, _ := lower.Group(g, c.target.Description().Lanes(g.Widest()))
			assembly, err := targets.Assembly(c.target, fn)
			if err != nil {
				return err
			}
			listings[likeness] = &explain.Code{Plan: g.String(), IR: fn.String(), Assembly: assembly}
		}
		k := a.Kernels[g]
		k.Time, k.Code = times[0][i], listings[likeness]
		a.Kernels[g] = k
	}
	return nil
}
