package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/kiln/kiln/conformance"
	"github.com/kiln/kiln/layouts"
)

func words(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestTheTableHasTheChosenCases(t *testing.T) {
	var out strings.Builder
	if err := run(strings.Fields("conformance -targets portable -quick -seed 5 -graphs 2 -run ^floor/|^random/.*/6/"), &out); err != nil {
		t.Fatal(err)
	}
	for _, part := range []string{"bool i8 i16 i32 i64 u8 u16 u32 u64 f8e4m3 f8e5m2 f16 bf16 f32 f64 c64 c128 floor . . . . . . . . . + + + + + + . . random", "7 of 7 cases pass"} {
		if !strings.Contains(words(out.String()), part) {
			t.Errorf("there is no %q in\n%s", part, &out)
		}
	}
}

func TestThePartsShareOutTheCases(t *testing.T) {
	for part, want := range map[string]string{"1/2": "3 of 3 cases", "2/2": "2 of 2 cases"} {
		var out strings.Builder
		if err := run(strings.Fields("conformance -targets portable -quick -graphs 5 -run ^random/ -part "+part), &out); err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("part %s gives %v, after\n%s", part, err, &out)
		}
	}
}

func TestAFailureMarksItsTarget(t *testing.T) {
	results, c := newTable([]string{"a", "b"}), conformance.Case{Name: "add/edges/bool", DType: layouts.Bool}
	results.addRow(c.Family())
	results.record(c, []error{nil, errors.New("wrong")})
	results.record(c, []error{nil, nil})
	if !strings.Contains(words(results.String()), "add +X . ") {
		t.Errorf("the table is\n%v", results)
	}
}

func TestAFailureIsListedAndIsAnError(t *testing.T) {
	t.Setenv("KILN_OPTIONS", "no-such-option")
	var out strings.Builder
	err := run(strings.Fields("conformance -targets portable -run ^floor/f32"), &out)
	if err == nil || !strings.Contains(out.String(), "FAIL floor/f32") || !strings.Contains(out.String(), "0 of 1 cases pass") {
		t.Errorf("got %v, after\n%s", err, &out)
	}
}

func TestBadArgumentsAreRefused(t *testing.T) {
	for args, cause := range map[string]string{
		"":                               "usage",
		"conformance add":                "usage",
		"conformance -targets avx1024":   `cannot run the target "avx1024"`,
		"conformance -part 3/2":          "bad part",
		"conformance -run ^exp/ -cost 1": "no case matches",
		"conformance -run (":             "missing closing )",
		"conformance -run nothing":       "no case matches",
	} {
		if err := run(strings.Fields(args), &strings.Builder{}); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gives %v", args, err)
		}
	}
}
