package main

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/kiln/kiln/bench/internal/engines"
	"github.com/kiln/kiln/bench/internal/table"
	"github.com/kiln/kiln/bench/internal/workload"
)

// drawEngines leaves out the peers that would take most of a draw's time, and never be the fastest.
const drawEngines = "ours,gomlx,torch,onnx,onednn,ggml,xla"

// drawn stands for whichever of kiln's engines a drawn workload goes through.
var drawn = &engine{name: "kiln", host: plainGo}

// draw picks workloads at random, and for each of them one of the kiln engines that were asked for.
func (s *settings) draw(count int, seed uint64) error {
	ours := slices.DeleteFunc(slices.Clone(s.engines), func(e *engine) bool { return e.peer })
	if len(ours) == 0 {
		return errors.New("-draw needs one of kiln's engines")
	}
	r := rand.New(rand.NewPCG(seed, 0))
	s.programs, s.routes = workload.Draw(r, count), map[*workload.Program][]string{}
	for _, p := range s.programs {
		fit := slices.DeleteFunc(slices.Clone(ours), func(e *engine) bool { return !suits(e, p) })
		if len(fit) == 0 {
			fit = ours
		}
		s.routes[p] = fit[r.IntN(len(fit))].variants
	}
	s.engines = append([]*engine{drawn}, s.engines[len(ours):]...)
	return nil
}

// suits reports whether an engine can run a program, and as the peers do.
func suits(e *engine, p *workload.Program) bool {
	switch {
	case e.name == "kiln-gorgonia-stock" && p.Trains(): // its optimiser is not kiln's
		return false
	case strings.HasPrefix(e.name, "kiln-gorgonia"):
		return engines.InGorgonia(p)
	case strings.HasPrefix(e.name, "backend"): // it rounds no activations unless an option says so
		return !p.Has(workload.CompressedMatMul)
	}
	return true
}

// standing is how the first engine did on a workload, beside the fastest peer.
type standing struct {
	row
	own, peer *trial
	ratio     float64
}

// standings returns those of the workloads that both sides could run, worst first.
func (r *report) standings() (list []standing) {
	for _, row := range r.rows {
		var peers outcome
		for _, e := range r.engines {
			if e.peer {
				peers = append(peers, row.outcomes[e]...)
			}
		}
		if own, peer := row.outcomes[r.engines[0]].best(), peers.best(); own != nil && peer != nil {
			list = append(list, standing{row, own, peer, float64(peer.call()) / float64(own.call())})
		}
	}
	slices.SortStableFunc(list, func(a, b standing) int { return cmp.Compare(a.ratio, b.ratio) })
	return list
}

// printRanking ranks the drawn workloads, and sums them up.
func (r *report) printRanking() {
	if list := r.standings(); len(list) > 0 {
		t := table.Start(r.out, r.specWidth, 13, "workload", "class", "through", "µs", "best peer", "its µs", "× best peer", "of limit")
		ahead := 0
		for _, s := range list {
			t.Row(s.spec, string(s.class), s.own.variant, table.In(time.Microsecond, s.own.call()), s.peer.variant,
				table.In(time.Microsecond, s.peer.call()), table.Times(s.ratio), table.Percent(float64(s.limit)/float64(s.own.call())))
			if s.ratio > 1 {
				ahead++
			}
		}
		fmt.Fprintf(r.out, "\nkiln is ahead on %d of %d (%s), and its least ratio is %s.\n",
			ahead, len(list), table.Percent(float64(ahead)/float64(len(list))), table.Times(list[0].ratio))
	}
	var shares []float64
	for _, row := range r.rows {
		if own := row.fastest(drawn); own > 0 && row.class == workload.ComputeBound {
			shares = append(shares, row.operations/r.machine.Operations/own.Seconds())
		}
	}
	if n := len(shares); n > 0 {
		slices.Sort(shares)
		fmt.Fprintf(r.out, "The %d compute-bound draws reach %s of the FMA rate as a median.\n", n, table.Percent((shares[n/2]+shares[(n-1)/2])/2))
	}
}
