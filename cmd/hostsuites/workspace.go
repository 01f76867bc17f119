package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const (
	hostPrefix = "github.com/gomlx/"
	compute    = hostPrefix + "compute"
)

// workspace runs the go command in the module ./standins, which pins the suites and stands in for XLA.
type workspace struct {
	module, temporary string
	flags, env        []string
}

func newWorkspace(ctx context.Context, baseline bool) (*workspace, error) {
	w := &workspace{env: []string{"GOWORK=off", "GOMLX_NO_AUTO_INSTALL=1", "CGO_ENABLED=1"}}
	root, err := w.folderOf(ctx, "github.com/kiln/kiln")
	if err != nil {
		return nil, err
	}
	w.module = filepath.Join(root, "cmd", "hostsuites", "standins")
	if baseline {
		return w, nil
	}
	if w.temporary, err = os.MkdirTemp("", "kiln-suites-"); err != nil {
		return nil, err
	}
	// With -trimpath, the build cache does not mind that the copies move from run to run.
	w.flags = []string{"-modfile", w.modFile(), "-trimpath"}
	if err := errors.Join(os.CopyFS(w.temporary, os.DirFS(w.module)), w.replaceGoBackend(ctx), w.replaceTapeMachine(ctx)); err != nil {
		w.remove()
		return nil, err
	}
	return w, nil
}

func (w *workspace) remove() { os.RemoveAll(w.temporary) }

func (w *workspace) modFile() string { return filepath.Join(w.temporary, "go.mod") }

// replaceGoBackend makes the tests use a copy of compute that has no Go backend, but
// kiln under its import path. So whatever backend a test asks for, only kiln can run it.
func (w *workspace) replaceGoBackend(ctx context.Context) error {
	patched, err := w.replaceByCopy(ctx, compute)
	if err != nil {
		return err
	}
	return errors.Join(
		os.RemoveAll(filepath.Join(patched, "internal", "gobackend")),
		os.RemoveAll(filepath.Join(patched, "gobackend")),
		os.Rename(filepath.Join(w.temporary, "gobackend"), filepath.Join(patched, "gobackend")),
	)
}

// replaceByCopy returns the folder of a copy of a module, which the tests use in its place.
func (w *workspace) replaceByCopy(ctx context.Context, module string) (string, error) {
	if _, err := w.output(ctx, "mod", "download", module); err != nil {
		return "", err
	}
	original, err := w.folderOf(ctx, module)
	if err != nil {
		return "", err
	}
	copied := filepath.Join(w.temporary, path.Base(module))
	if err := os.CopyFS(copied, os.DirFS(original)); err != nil {
		return "", err
	}
	_, err = w.output(ctx, "mod", "edit", "-replace", module+"="+copied, w.modFile())
	return copied, err
}

func (w *workspace) folderOf(ctx context.Context, module string) (string, error) {
	folder, err := w.output(ctx, "list", "-m", "-f", "{{.Dir}}", module)
	return string(bytes.TrimSpace(folder)), err
}

func (w *workspace) output(ctx context.Context, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = w.module, append(os.Environ(), w.env...), os.Stderr
	text, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("go %s: %w", args[0], err)
	}
	return text, err
}

func (w *workspace) test(ctx context.Context, s suite) (*tally, error) {
	args := slices.Concat([]string{"test", "-json", "-count=1", "-vet=off", "-tags=nocuda", "-run", s.run, "-skip", s.skip}, w.flags)
	for _, p := range s.packages {
		if !strings.HasPrefix(p, gorgonia) {
			p = hostPrefix + p
		}
		args = append(args, p)
	}
	withBackend := *w
	withBackend.env = slices.Concat(w.env, s.env, []string{"GOMLX_BACKEND=" + s.backend})
	events, exit := withBackend.output(ctx, append(args, s.flags...)...)
	t, err := readTally(bytes.NewReader(events))
	if err == nil && s.mark != "" {
		t.countMarked(s.mark)
	}
	if err == nil && t.count(fail) == 0 {
		err = exit
	}
	return t, errors.Join(err, ctx.Err())
}
