package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
)

const gorgonia = "gorgonia.org/gorgonia"

var gorgoniaSuite = suite{
	name: "Gorgonia", packages: []string{gorgonia, gorgonia + "/ops/nn"}, flags: []string{"-short"},
	env:  []string{"GODEBUG=randseednop=0"}, // its tests rely on rand.Seed
	skip: anyOf(gorgoniaLeftOut...), mark: "a machine on kiln", passes: 76,
}

// These tests build a tape machine, and are not run.
var gorgoniaLeftOut = []string{
	// It expects Gorgonia's BLAS to be called.
	"TestUse",
	// It expects two nodes to share a tensor, which on kiln they never do.
	"Test_tapeMachinePointerWatchFail",
	// It expects the wrong gradient, and puts a generator of its own in an unexported field.
	"TestDropoutAll",
	// They expect the tape machine's last digits, and its noise in gradients that are 0, which Adam then amplifies.
	"TestBatchNormAll",
	"TestBatchNormStacked",
	// Its descent is chaotic, and fused multiply-adds send it elsewhere. It passes with fusion=off.
	"TestBarzilaiBorweinSolver",
}

// replaceTapeMachine makes the tests use a copy of Gorgonia whose tape machine has
// kiln's methods in place of its own. The test files stay as they are.
func (w *workspace) replaceTapeMachine(ctx context.Context) error {
	patched, err := w.replaceByCopy(ctx, gorgonia)
	if err != nil {
		return err
	}
	file := filepath.Join(patched, "vm_tape.go")
	source, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	replaced := regexp.MustCompile(`(?m)^(func (?:\(m \*tapeMachine\) )?)(NewTapeMachine|RunAll|Run|Reset|Close|Let|Set)\(`)
	source = replaced.ReplaceAll(source, []byte("${1}unused$2("))
	source = regexp.MustCompile(`type tapeMachine struct \{`).ReplaceAll(source, []byte("$0\n\tStandin"))
	return errors.Join(
		os.WriteFile(file, source, 0o644),
		os.CopyFS(patched, os.DirFS(filepath.Join(w.module, "testdata", "gorgonia"))),
	)
}
