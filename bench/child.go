package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kiln/kiln/bench/internal/engines"
	"github.com/kiln/kiln/bench/internal/process"
	"github.com/kiln/kiln/bench/internal/workload"
)

// No two engines share a process, so that none's threads, caches or garbage disturb
// another's. The child reads a folder that holds jobFile and a file for each leaf, and
// adds replyFile to it. peers/main.py does the same, for one folder after another.
const (
	childFlag = "-child"
	jobFile   = "job.json"
	replyFile = "reply.json"
)

type reply struct {
	engines.Result
	Memory  int    // bytes by which the engine has raised the process's peak
	Version string // of a Python peer
	Error   string
	Absent  bool // the error holds for every workload
}

func leafFile(dir string, v *workload.Value) string {
	return filepath.Join(dir, fmt.Sprint(v.ID, ".bin"))
}

func writeJob(dir string, job *engines.Job) error {
	for _, v := range job.Program.Values {
		if v.HasData() {
			if err := os.WriteFile(leafFile(dir, v), v.Data, 0o600); err != nil {
				return err
			}
		}
	}
	return writeJSON(filepath.Join(dir, jobFile), job)
}

func readJob(dir string) (job *engines.Job, err error) {
	if err := readJSON(filepath.Join(dir, jobFile), &job); err != nil {
		return nil, err
	}
	for _, v := range job.Program.Values {
		if v.HasData() {
			if v.Data, err = os.ReadFile(leafFile(dir, v)); err != nil {
				return nil, err
			}
		}
	}
	return job, nil
}

// child takes a variant, a job's folder, and a file for a profile or "".
func child(args []string) error {
	if len(args) != 3 || goVariants[args[0]] == nil {
		return errors.New(childFlag + " is for the benchmark's own use")
	}
	variant, dir, profile := args[0], args[1], args[2]
	job, err := readJob(dir)
	if err != nil {
		return err
	}
	var r reply
	before := process.PeakMemory()
	r.Result, err = engines.Measure(goVariants[variant], job, func(calls func() error) error { return process.Profiled(profile, calls) })
	if r.Memory = process.PeakMemory() - before; err != nil {
		r.Error = err.Error()
	}
	return writeJSON(filepath.Join(dir, replyFile), r)
}

func writeJSON(path string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

func readJSON(path string, value any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, value)
}
