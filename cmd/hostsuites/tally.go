package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// The results, as go test -json writes them.
const (
	pass = "pass"
	skip = "skip"
	fail = "fail"
)

// outcome is what became of a test, or of a package if test is empty.
type outcome struct {
	pkg, test string
	result    string
	seconds   float64
	output    strings.Builder
	children  []*outcome
}

// tally holds the cases: the tests that have no subtests, and whatever else failed
// by itself, such as a package that did not build.
type tally struct{ cases, all []*outcome }

// readTally reads the output of go test -json.
func readTally(events io.Reader) (*tally, error) {
	var all []*outcome
	byName := map[[2]string]*outcome{}
	for decoder := json.NewDecoder(events); decoder.More(); {
		var e struct {
			Action, Package, ImportPath, Test, Output string
			Elapsed                                   float64
		}
		if err := decoder.Decode(&e); err != nil {
			return nil, fmt.Errorf("reading the output of go test: %w", err)
		}
		pkg := strings.TrimPrefix(cmp.Or(e.Package, e.ImportPath), hostPrefix)
		o := byName[[2]string{pkg, e.Test}]
		if o == nil {
			// A test that never ends has failed.
			o = &outcome{pkg: pkg, test: e.Test, result: fail}
			// A name may have slashes of its own, so the parent is the longest known prefix.
			for name := e.Test; name != ""; {
				name = name[:max(0, strings.LastIndex(name, "/"))]
				if parent := byName[[2]string{pkg, name}]; parent != nil {
					parent.children = append(parent.children, o)
					break
				}
			}
			byName[[2]string{pkg, e.Test}], all = o, append(all, o)
		}
		o.output.WriteString(e.Output)
		if e.Action == pass || e.Action == skip || e.Action == fail {
			o.result, o.seconds = e.Action, e.Elapsed
		}
		if e.Action == "build-output" && o.children == nil {
			o.result = pass // a mere warning, unless build-fail follows
		} else if e.Action == "build-fail" {
			o.result = fail
		}
	}
	return &tally{slices.DeleteFunc(slices.Clone(all), func(o *outcome) bool { return !o.isCase() }), all}, nil
}

// countMarked replaces the cases that pass by the whole tests that pass and print a mark.
func (t *tally) countMarked(mark string) {
	t.cases = slices.DeleteFunc(t.cases, func(o *outcome) bool { return o.result == pass })
	for _, o := range t.all {
		if o.test != "" && !strings.Contains(o.test, "/") && o.result == pass && o.prints(mark) {
			t.cases = append(t.cases, o)
		}
	}
}

func (o *outcome) prints(text string) bool {
	return strings.Contains(o.output.String(), text) || slices.ContainsFunc(o.children, func(child *outcome) bool { return child.prints(text) })
}

func (o *outcome) isCase() bool {
	if o.result == fail {
		return !slices.ContainsFunc(o.children, func(child *outcome) bool { return child.result == fail })
	}
	return o.test != "" && len(o.children) == 0
}

func (o *outcome) unexpected() bool {
	return o.result == fail || o.result == skip && !slices.Contains(maySkip, o.test)
}

func (t *tally) count(result string) (n int) {
	for _, o := range t.cases {
		if o.result == result {
			n++
		}
	}
	return n
}

func (t *tally) print(out io.Writer, name string, verbose bool) {
	for _, o := range t.cases {
		if verbose || o.unexpected() {
			fmt.Fprintf(out, "%s %6.2fs %s %s\n", o.result, o.seconds, o.pkg, o.test)
		}
		if o.unexpected() {
			for line := range strings.Lines(o.output.String()) {
				fmt.Fprint(out, "\t", line)
			}
		}
	}
	fmt.Fprintf(out, "%s: %d pass, %d skip, %d fail\n", name, t.count(pass), t.count(skip), t.count(fail))
}

// check returns an error unless the tally is what the suite expects.
func (t *tally) check(s suite) (err error) {
	if slices.ContainsFunc(t.cases, (*outcome).unexpected) {
		err = fmt.Errorf("%s: a case failed, or skipped itself for no listed cause", s.name)
	}
	if t.count(pass) < s.passes {
		err = errors.Join(err, fmt.Errorf("%s: %d cases pass, want at least %d", s.name, t.count(pass), s.passes))
	}
	return err
}
