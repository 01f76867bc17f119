package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kiln/kiln/internal/models/recorded"
)

func TestATextIsItsOwnBestMatch(t *testing.T) {
	for contents, want := range map[string]string{
		"how many people\n\nin Berlin\n":                        "in berlin\n   1.000  in Berlin\n",
		"\ufeffin Berlin\r\nhow many people\r\n":                "in berlin\n   1.000  in Berlin\n",
		"\xff\xfei\x00n\x00 \x00B\x00e\x00r\x00l\x00i\x00n\x00": "in berlin\n   1.000  in Berlin\n",
		"caf\xe9": "not text in UTF-8",
		" \n":     "has no text",
	} {
		file := filepath.Join(t.TempDir(), "texts")
		if err := os.WriteFile(file, []byte(contents), 0o600); err != nil {
			t.Fatal(err)
		}
		var out strings.Builder
		if err := run(&out, config{model: recorded.Path("encoder"), backend: "kiln", texts: file, top: 5, queries: []string{"in berlin"}}); err != nil {
			out.WriteString(err.Error())
		}
		if !strings.Contains(out.String(), want) {
			t.Errorf("searching %q prints %q, without %q", contents, out.String(), want)
		}
	}
}
