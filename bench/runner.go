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
	absent   map[*engine]string // the reason
}

func newRunner(ctx context.Context, s *settings, dir string) *runner {
	r := &runner{s, ctx, dir, map[host][]string{}, map[*engine]string{}}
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

	attends := slices.ContainsFunc(p.Values, func(v *workload.Value) bool { return v.Op == workload.Attention })
	outcomes := map[*engine]outcome{}
	for _, e := range r.engines {
		for _, variant := range e.variants {
			if (variant != torchCompile || r.torchCompile) && (variant != onnxFlash || attends) {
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
	line := slices.Concat(r.commands[e.host], []string{variant, dir})
	if e.host != python {
		line = append(line, r.profile)
	}
	path := filepath.Join(dir, replyFile)
	defer os.Remove(path)
	err := process.RunQuietly(exec.CommandContext(r.ctx, line[0], line[1:]...))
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
