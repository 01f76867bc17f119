package schedfile_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/kiln/kiln/internal/graphcompiler/schedfile"
)

const sample = `kiln schedules 1
aaaaaaaaaaaa rows=1 depth=32 # dot 2×3
bbbbbbbbbbbb rows=2

machine Other CPU
aaaaaaaaaaaa rows=3
machine This CPU, threads=2
bbbbbbbbbbbb rows=4
`

func written(t *testing.T, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "schedules.txt")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func TestAFileReadsHoweverItWasSaved(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	for name, text := range map[string]string{
		"clean":    sample,
		"BOM":      "\ufeff" + sample,
		"UTF-16":   wide,
		"Latin-1":  strings.ReplaceAll(sample, "×", "\xd7"),
		"CRLF":     strings.ReplaceAll(sample, "\n", "\r\n"),
		"CR":       strings.ReplaceAll(sample, "\n", "\r"),
		"spaces":   strings.NewReplacer(" ", "\t\u00a0", "\n", " \n  ", "rows=", "rows = ").Replace(sample),
		"capitals": strings.NewReplacer("aa", "AA", "bb", "BB").Replace(sample),
		"unended":  strings.TrimSpace(sample),
		"title":    "# mine\n\n" + sample,
		"joined":   sample + sample,
	} {
		file := written(t, text)
		if err := schedfile.Add(file, "This CPU, threads=2", []schedfile.Entry{{Group: "cccccccccccc", Choices: map[string]int{"rows": 5}}}); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		got, err := schedfile.Read(file, "This CPU, threads=2")
		if want := "map[aaaaaaaaaaaa:aaaaaaaaaaaa depth=32 rows=1 bbbbbbbbbbbb:bbbbbbbbbbbb rows=4 cccccccccccc:cccccccccccc rows=5]"; fmt.Sprint(got) != want {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestADamagedFileIsNamedAndLeft(t *testing.T) {
	for text, cause := range map[string]string{
		"\x00\x01\xff":                        ":1: this is no file of schedules",
		"kiln schedules 2\n":                  `:1: the file has version "2"`,
		sample + "<<<<<<< HEAD":               `:9: "<<<<<<<" is neither`,
		sample + "cccccc":                     `:9: "cccccc" is neither`,
		sample + "cccccccccccc rows=":         `:9: "rows=" is not a choice`,
		sample + "cccccccccccc rows=1.5":      `:9: "rows=1.5" is not a choice`,
		sample + "cccccccccccc rows=1 rows=2": ":9: rows is set twice",
		sample + "bbbbbbbbbbbb rows=5":        ":9: group bbbbbbbbbbbb has another schedule at",
		sample + "machine":                    ":9: the machine has no name",
	} {
		file := written(t, text)
		err := schedfile.Add(file, "CPU", []schedfile.Entry{{Group: "dddddddddddd"}})
		if after, _ := os.ReadFile(file); err == nil || !strings.Contains(err.Error(), file+cause) || string(after) != text {
			t.Errorf("%q gives %v, and becomes %q", text, err, after)
		}
	}
}

// Each Add opens the lock for itself, as another process would.
func TestWritersLoseNothing(t *testing.T) {
	const writers = 12
	file := filepath.Join(t.TempDir(), "schedules.txt")
	var all sync.WaitGroup
	for i := range writers {
		all.Go(func() {
			machine, choices := fmt.Sprint("CPU ", i%2), map[string]int{"rows": i}
			own := schedfile.Entry{Group: fmt.Sprintf("%012x", i), Choices: choices}
			if err := schedfile.Add(file, machine, []schedfile.Entry{own, {Group: "ffffffffffff", Choices: choices}}); err != nil {
				t.Error(err)
			}
			if got, err := schedfile.Read(file, machine); !maps.Equal(got[own.Group].Choices, choices) {
				t.Errorf("writer %d reads %v, %v", i, got, err)
			}
		})
	}
	all.Wait()
	for _, machine := range []string{"CPU 0", "CPU 1"} {
		if got, err := schedfile.Read(file, machine); len(got) != writers/2+1 {
			t.Errorf("%s has %v, %v", machine, got, err)
		}
	}
}
