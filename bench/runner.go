package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"time"

	"github.com/kiln/kiln/bench/internal/engines"
	"github.com/kiln/kiln/bench/internal/process"
	"github.com/kiln/kiln/bench/internal/workload"
)

//go:embed peers/*.py
var peerScripts embed.FS

// runner starts the engines' processes, one at a time.
type runner struct {
	*settings
	ctx      context.Context
	dir      string
	commands map[host][]string
	absent   map[*engine]string         // the reason
	servers  map[string]*process.Server // of the Python variants
}

func newRunner(ctx context.Context, s *settings, dir string) *runner {
	r := &runner{s, ctx, dir, map[host][]string{}, map[*engine]string{}, map[string]*process.Server{}}
	for _, e := range s.engines {
		if r.commands[e.host] == nil {
			var err error
			if r.commands[e.host], err = r.command(e.host); err != nil {
				r.absent[e] = err.Error()
			}
		}
	}
	return r
}

// command returns the start of the command line of a host's processes.
func (r *runner) command(h host) (command []string, err error) {
	var program string
	switch h {
	case python:
		if program, err = exec.LookPath(r.python); err == nil {
			err = os.CopyFS(r.dir, peerScripts)
		}
		command = []string{program, filepath.Join(r.dir, "peers", "main.py")}
	case simdGo:
		program, err = process.BuildWithSIMD(r.ctx, "bench", r.dir)
		command = []string{program, childFlag}
	default:
		program, err = os.Executable()
		command = []string{program, childFlag}
	}
	if err != nil {
		return nil, err
	}
	return command, nil
}

// trial is what one variant did on one workload, over all rounds.
type trial struct {
	variant, version        string
	calls, firsts, compiles []time.Duration
	relativeError           float64 // the worst
	memory                  int     // the most
	wrong, absent           bool
	failure                 string // set if the times do not count
}

func (t *trial) call() time.Duration { return engines.Median(t.calls) }

// outcome holds an engine's trials of one workload.
type outcome []*trial

// best returns the fastest trial that was right, or nil.
func (o outcome) best() (best *trial) {
	for _, t := range o {
		if t.failure == "" && (best == nil || t.call() < best.call()) {
			best = t
		}
	}
	return best
}

// measure runs a program on every engine.
func (r *runner) measure(p *workload.Program) (map[*engine]outcome, error) {
	dir := filepath.Join(r.dir, "job")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	p.Generate()
	reference, err := p.Reference()
	if err = errors.Join(err, writeJob(dir, engines.NewJob(p, r.duration, r.options.String(), filepath.SplitList(r.libraries)...))); err != nil {
		return nil, err
	}
	for _, v := range p.Values {
		v.Data = nil
	}
	// Or else the runtime would do it in the background, while an engine is timed.
	debug.FreeOSMemory()

	outcomes := map[*engine]outcome{}
	for _, e := range r.engines {
		variants := e.variants
		if e == drawn {
			variants = r.routes[p]
		}
		for _, variant := range variants {
			if (variant != torchCompile || r.torchCompile) && (variant != onnxFlash || p.Has(workload.Attention)) {
				outcomes[e] = append(outcomes[e], &trial{variant: variant})
			}
		}
	}
	for range r.rounds {
		for _, e := range r.engines {
			for _, t := range outcomes[e] {
				if t.failure == "" {
					t.record(r.ask(e, t.variant, dir), p, reference)
				}
			}
		}
	}
	return outcomes, r.ctx.Err()
}

// ask runs one variant on the job in dir.
func (r *runner) ask(e *engine, variant, dir string) (answer reply) {
	if reason, ok := r.absent[e]; ok {
		return reply{Error: reason, Absent: true}
	}
	path := filepath.Join(dir, replyFile)
	defer os.Remove(path)
	var err error
	if e.host == python {
		err = r.askPython(variant, dir)
	} else {
		err = process.RunQuietly(r.process(e.host, variant, dir, r.profile))
	}
	if err == nil {
		err = readJSON(path, &answer)
	}
	if err != nil {
		return reply{Error: err.Error()}
	}
	if answer.Absent {
		r.absent[e] = answer.Error
	}
	return answer
}

func (r *runner) process(h host, args ...string) *exec.Cmd {
	return exec.CommandContext(r.ctx, r.commands[h][0], slices.Concat(r.commands[h][1:], args)...)
}

// askPython keeps a variant's process for the next job, as it takes seconds to start.
// Only a fresh one can tell its first call and its peak memory.
func (r *runner) askPython(variant, dir string) (err error) {
	server := r.servers[variant]
	if delete(r.servers, variant); server == nil {
		if server, err = process.Start(r.process(python, variant)); err != nil {
			return err
		}
	}
	if err := server.Ask(dir); err != nil {
		return err
	}
	if r.servers[variant] = server; r.details {
		r.stop()
	}
	return nil
}

func (r *runner) stop() {
	for _, server := range r.servers {
		server.Stop()
	}
	clear(r.servers)
}

func (t *trial) record(answer reply, p *workload.Program, reference []float64) {
	if answer.Error != "" {
		t.failure, t.absent = process.Cause(answer.Error), answer.Absent
		return
	}
	t.version, t.memory = answer.Version, max(t.memory, answer.Memory)
	t.calls, t.firsts, t.compiles = append(t.calls, answer.Call), append(t.firsts, answer.First), append(t.compiles, answer.Compile)
	relativeError, right := p.Check(answer.Output, reference)
	t.relativeError = max(t.relativeError, relativeError)
	if !right {
		t.wrong, t.failure = true, fmt.Sprintf("wrong result, with an error of %.1e", relativeError)
	}
}
