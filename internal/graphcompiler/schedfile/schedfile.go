// Package schedfile reads and writes files of schedules:
//
//	kiln schedules 1
//	5d0c1e77a3b2 rows=4        # for any machine
//
//	machine Some CPU, avx2, threads=8
//	5d0c1e77a3b2 columns=16 rows=6 chunk0=48
//
// Every later release must read this version.
package schedfile

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	magic   = "kiln schedules"
	version = "1"
	// Header is the first line of a file.
	Header = magic + " " + version + "\n"
)

// Entry is the choices for one group.
type Entry struct {
	Group   string
	Choices map[string]int
	Comment string // only written
	Origin  string // only read: the file and the line
}

// String returns the entry's line.
func (e Entry) String() string {
	line := e.Group
	for _, name := range slices.Sorted(maps.Keys(e.Choices)) {
		line += fmt.Sprintf(" %s=%d", name, e.Choices[name])
	}
	if e.Comment != "" {
		line += "  # " + e.Comment
	}
	return line
}

// Entries has an entry for each of some groups.
type Entries map[string]Entry

type file struct {
	text     string
	sections map[string]Entries // by machine; "" is for any
	last     string             // machine
}

// Read returns a file's entries for a machine: its own, and those for any.
func Read(path, machine string) (Entries, error) {
	f, err := read(path)
	if err != nil {
		return nil, err
	}
	maps.Copy(f.sections[""], f.sections[spaced(machine)])
	return f.sections[""], nil
}

func spaced(text string) string { return strings.Join(strings.Fields(text), " ") }

func read(path string) (*file, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	f, begun := &file{text: string(data), sections: map[string]Entries{"": {}}}, false
	for i, line := range lineBreak.Split(f.text, -1) {
		line, _, _ = strings.Cut(line, "#")
		origin := fmt.Sprintf("%s:%d", path, i+1)
		switch line = spaced(line); {
		case line == "":
		case !begun || strings.HasPrefix(line, magic): // again, if two files have been joined
			begun, f.last, err = true, "", checkHeader(line)
		default:
			err = f.parse(line, origin)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", origin, err)
		}
	}
	if !begun {
		f.text = Header + f.text
	}
	return f, nil
}

var (
	lineBreak = regexp.MustCompile(`\r\n?|\n`)
	groupKey  = regexp.MustCompile(`^[0-9a-f]{12}$`)
	equals    = regexp.MustCompile(` ?= ?`)
)

func checkHeader(line string) error {
	switch given, ok := strings.CutPrefix(line, magic+" "); {
	case !ok:
		return fmt.Errorf("this is no file of schedules: it starts with %.40q, and should with %q", line, spaced(Header))
	case given != version:
		return fmt.Errorf("the file has version %.40q, and this release of kiln reads version %s", given, version)
	}
	return nil
}

func (f *file) parse(line, origin string) error {
	first, rest, _ := strings.Cut(line, " ")
	if first == "machine" {
		if f.last = rest; rest == "" {
			return errors.New("the machine has no name")
		}
		if f.sections[rest] == nil {
			f.sections[rest] = Entries{}
		}
		return nil
	}
	e := Entry{Group: strings.ToLower(first), Choices: map[string]int{}, Origin: origin}
	if !groupKey.MatchString(e.Group) {
		return fmt.Errorf("%.40q is neither a group's 12 hexadecimal digits nor the word machine", first)
	}
	for field := range strings.FieldsSeq(equals.ReplaceAllString(rest, "=")) {
		name, text, _ := strings.Cut(field, "=")
		value, err := strconv.Atoi(text)
		if err != nil || name == "" {
			return fmt.Errorf("%.40q is not a choice and a whole number, as in rows=6", field)
		}
		if _, twice := e.Choices[name]; twice {
			return fmt.Errorf("%s is set twice", name)
		}
		e.Choices[name] = value
	}
	if other, ok := f.sections[f.last][e.Group]; ok && !maps.Equal(other.Choices, e.Choices) {
		return fmt.Errorf("group %s has another schedule at %s", e.Group, other.Origin)
	}
	f.sections[f.last][e.Group] = e
	return nil
}
