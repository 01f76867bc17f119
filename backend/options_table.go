package backend

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/targets"
)

// option is one row of the table from which options are parsed, checked, defaulted and printed.
type option struct {
	name     string
	field    any    // a pointer into an Options
	fallback string // the default, or "" if Resolve leaves it unset
	values
}

// values is what an option takes.
type values struct {
	pattern, description string
	accepts              func(string) bool
	alone                string // what the option means with no value
}

var (
	weightFormats = []string{"off", "bf16", "int8", "int4"} // ever narrower
	mathFormats   = weightFormats[:3]
)

func (o *Options) table() []option {
	return []option{
		{"threads", &o.Threads, strconv.Itoa(maxThreads), threadCounts},
		{"isa", &o.ISA, "", oneOf(targets.Names()...)},
		{"fusion", &o.Fusion, "on", oneOf("on", "off", "vertical")},
		{"frozen", &o.Frozen, "off", flag},
		{"weights", &o.Weights, "off", oneOf(weightFormats...)},
		{"math", &o.Math, "off", oneOf(mathFormats...)},
		{"winograd", &o.Winograd, "on", oneOf("on", "off")},
		{"spill", &o.Spill, "auto", oneOf("auto", "on", "off")},
		{"edges", &o.Edges, "auto", oneOf("auto", "push", "pull", "blocked")},
		{"frontier", &o.Frontier, "auto", oneOf("auto", "list", "bitmap")},
		{"memory", &o.Memory, "", sizes},
		{"pool", &o.Pool, "", sizes},
		{"kernels", &o.Kernels, "", counts},
		{"executables", &o.Executables, "", counts},
		{"schedules", &o.Schedules, "", path("FILE", "a file's path, random or off")},
		{"tune", &o.Tune, "", path("FILE", "a file's path, or off")},
		{"budget", &o.Budget, "", durations},
		{"explain", &o.Explain, "", path("DIR", "a folder's path, or off")},
		{"verbose", &o.Verbose, "", flag},
	}
}

var (
	flag         = values{"on|off", "one of on, off", oneOf("on", "off").accepts, "on"}
	threadCounts = values{pattern: fmt.Sprint("1…", maxThreads), description: fmt.Sprint("a number from 1 to ", maxThreads), accepts: func(text string) bool {
		n, err := strconv.Atoi(text)
		return err == nil && n >= 1 && n <= maxThreads
	}}
	counts = values{pattern: "COUNT", description: "a number from 1 up", accepts: func(text string) bool {
		n, err := strconv.Atoi(text)
		return err == nil && n >= 1
	}}
	sizes = values{pattern: "SIZE", description: "a number of bytes, such as 65536, 500MB or 1.5GiB", accepts: func(text string) bool {
		_, ok := memory.ParseSize(text)
		return ok
	}}
	durations = values{pattern: "TIME", description: "a time with its unit, such as 500ms, 30s or 2m", accepts: func(text string) bool {
		d, err := time.ParseDuration(text)
		return err == nil && d > 0
	}}
)

func oneOf(words ...string) values {
	return values{pattern: strings.Join(words, "|"), description: "one of " + strings.Join(words, ", "),
		accepts: func(text string) bool { return slices.Contains(words, text) }}
}

func path(pattern, description string) values {
	return values{pattern: pattern, description: description, accepts: func(text string) bool { return text != "" && text != "on" }}
}

// isOn reports whether an option is neither unset nor off.
func isOn(value string) bool { return value != "" && value != "off" }

// text returns the option's value, or "" if it is unset.
func (o option) text() string {
	switch field := o.field.(type) {
	case *string:
		return *field
	case *int:
		if *field != 0 {
			return strconv.Itoa(*field)
		}
	case *time.Duration:
		if *field != 0 {
			return field.String()
		}
	}
	return ""
}

func (o option) set(text string) (err error) {
	if text = cmp.Or(text, o.alone); !o.accepts(text) {
		return fmt.Errorf("kiln: bad value %q for option %s; it takes %s", text, o.name, o.description)
	}
	switch field := o.field.(type) {
	case *string:
		*field = text
	case *int:
		*field, _ = memory.ParseSize(text) // of which a count is a case
	case *time.Duration:
		*field, err = time.ParseDuration(text)
	}
	return err
}
