// Package kiln_test holds the layers in their order.
package kiln_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/kiln/kiln/"

var (
	compiler = []string{"graphcompiler", "internal/graphcompiler"}

	// Imports point down this list, never up.
	layers = [][]string{
		{"examples", "cmd", "bench", "conformance", "internal/models"},
		{"adapters"},
		{"backend", "internal/team"},
		compiler,
		{"microkernels", "internal/microkernels", "internal/x86sim"},
		{"layouts"},
		{"internal/ints", "internal/memory", "internal/guard", "internal/reference"},
	}

	instructionSets = []string{"x86", "arm64", "isel", "portable", "jit", "regalloc", "targets"}

	// hosts gives each adapter's folder and the import path of its framework.
	hosts = map[string]string{"adapters/gomlx": "github.com/gomlx", "adapters/gorgonia": "gorgonia.org"}
)

func within(folder string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(folder+"/", root+"/") })
}

func layerOf(folder string) int {
	return slices.IndexFunc(layers, func(roots []string) bool { return within(folder, roots...) })
}

// objection says why a file may not import a package, or is empty if it may.
func objection(file, imported string) string {
	from, test := path.Dir(file), strings.HasSuffix(file, "_test.go")
	to, ours := strings.CutPrefix(imported, module)
	for adapter, host := range hosts {
		if within(to, adapter, host) && !within(from, adapter) && layerOf(from) != 0 {
			return "only " + adapter + " and the top layer know that host"
		}
	}
	switch {
	case !ours || to == from:
	case within(from, "internal/reference"):
		return "the reference shares no code with kiln"
	case test: // a test may drive its package from above
	case layerOf(to) < layerOf(from):
		return "imports point down the layers"
	case within(from, compiler...) && slices.ContainsFunc(instructionSets, func(name string) bool { return within(to, "internal/microkernels/"+name) }):
		return "the graph compiler knows no instruction set"
	}
	return ""
}

func TestImportsFollowTheLayers(t *testing.T) {
	imports := 0
	err := filepath.WalkDir(".", func(name string, entry fs.DirEntry, err error) error {
		file := filepath.ToSlash(name)
		switch {
		case err != nil || file == "." || file == "layering_test.go":
			return err
		case entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "testdata"):
			return filepath.SkipDir
		case path.Ext(file) != ".go":
			return nil
		case layerOf(path.Dir(file)) < 0:
			t.Errorf("%s belongs to no layer", file)
		}
		parsed, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range parsed.Imports {
			imports++
			if why := objection(file, strings.Trim(spec.Path.Value, `"`)); why != "" {
				t.Errorf("%s imports %s, but %s", file, spec.Path.Value, why)
			}
		}
		return nil
	})
	if err != nil || imports == 0 {
		t.Errorf("read %d imports: %v", imports, err)
	}
}

func TestEachRuleObjects(t *testing.T) {
	for file, imported := range map[string]string{
		"layouts/a.go":                      module + "backend",
		"internal/microkernels/ir/a.go":     module + "graphcompiler/graph",
		"internal/graphcompiler/lower/a.go": module + "internal/microkernels/x86",
		"internal/reference/a_test.go":      module + "internal/memory",
		"adapters/gomlx/a.go":               module + "adapters/gorgonia",
		"adapters/gomlx/a_test.go":          "gorgonia.org/tensor",
		"backend/a.go":                      "github.com/gomlx/compute",
	} {
		if objection(file, imported) == "" {
			t.Errorf("%s may import %s", file, imported)
		}
	}
}
