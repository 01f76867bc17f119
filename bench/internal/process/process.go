// Package process builds, runs and profiles the child processes of the benchmarks.
package process

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"strings"
)

// BuildWithSIMD builds one of kiln's commands in the way that makes GoMLX's Go
// backend fastest, and returns the program, which lies in dir.
func BuildWithSIMD(ctx context.Context, command, dir string) (string, error) {
	program := filepath.Join(dir, "simd.exe")
	build := exec.CommandContext(ctx, "go", "build", "-o", program, "github.com/kiln/kiln/"+command)
	build.Env = append(os.Environ(), "GOEXPERIMENT=simd")
	return program, RunQuietly(build)
}

// RunQuietly shows what a command printed only if it fails.
func RunQuietly(cmd *exec.Cmd) error {
	if text, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", filepath.Base(cmd.Path), err, text)
	}
	return nil
}

// Cause returns an error's first line, without what a host put before kiln's own words.
func Cause(message string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(message), "\n")
	return line[max(0, strings.LastIndex(line, "kiln: ")):]
}

// PeakMemory returns the most bytes that the process has had resident, or 0 where Linux does not tell.
func PeakMemory() int { return statusBytes("VmHWM") }

// ResidentMemory is PeakMemory for the present.
func ResidentMemory() int { return statusBytes("VmRSS") }

func statusBytes(name string) (bytes int) {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), name+":")
	_, _ = fmt.Sscan(rest, &bytes)
	return bytes << 10
}

// Profiled does some work, and writes a CPU profile of it unless path is empty.
func Profiled(path string, work func() error) error {
	if path == "" {
		return work()
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	return work()
}
