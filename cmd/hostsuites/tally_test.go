package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// tallyOf reads events that are written as "action package test".
func tallyOf(t *testing.T, events ...string) *tally {
	t.Helper()
	var text strings.Builder
	for _, event := range events {
		words := append(strings.Fields(event), "")
		key := "Package"
		if strings.HasPrefix(words[0], "build-") {
			key = "ImportPath"
		}
		if err := json.NewEncoder(&text).Encode(map[string]string{"Action": words[0], key: words[1], "Test": words[2]}); err != nil {
			t.Fatal(err)
		}
	}
	result, err := readTally(strings.NewReader(text.String()))
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestCases(t *testing.T) {
	for name, c := range map[string]struct{ events, want []string }{
		"only leaves count": {
			[]string{"start p", "run p A", "run p A/x/y", "pass p A/x/y", "run p A/z", "skip p A/z", "pass p A", "run p B", "pass p B", "pass p", "skip q"},
			[]string{"pass p A/x/y", "skip p A/z", "pass p B"}},
		"a failure counts once": {
			[]string{"start p", "run p A", "run p A/x", "fail p A/x", "fail p A", "fail p"},
			[]string{"fail p A/x"}},
		"a parent fails by itself": {
			[]string{"start p", "run p A", "run p A/x", "pass p A/x", "fail p A", "fail p"},
			[]string{"fail p A", "pass p A/x"}},
		"a test never ends": {[]string{"start p", "run p A", "fail p"}, []string{"fail p A"}},
		"a package fails":   {[]string{"start p", "run p A", "pass p A", "fail p"}, []string{"fail p ", "pass p A"}},
		"a build fails":     {[]string{"build-output p.test", "build-fail p.test"}, []string{"fail p.test "}},
		"a build warns":     {[]string{"build-output p.test"}, nil},
	} {
		var got []string
		for _, o := range tallyOf(t, c.events...).cases {
			got = append(got, fmt.Sprint(o.result, " ", o.pkg, " ", o.test))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestCheck(t *testing.T) {
	for last, want := range map[string]string{
		"pass p B":             "<nil>",
		"fail p B":             "a case failed",
		"skip p B":             "no listed cause",
		"skip p " + maySkip[0]: "s: 1 cases pass, want at least 2",
	} {
		if got := fmt.Sprint(tallyOf(t, "pass p A", last).check(suite{name: "s", passes: 2})); !strings.Contains(got, want) {
			t.Errorf("after %s: got %q, want %q", last, got, want)
		}
	}
}

func TestMarkedTests(t *testing.T) {
	result := tallyOf(t, "run p A", "pass p A/x", "pass p A/y", "pass p A", "pass p B", "fail p C")
	result.all[1].output.WriteString("a mark")
	result.countMarked("mark")
	if len(result.cases) != 2 || result.cases[0].test != "C" || result.cases[1].test != "A" {
		t.Errorf("got %d cases, want C and A", len(result.cases))
	}
}
