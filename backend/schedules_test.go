package backend_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/internal/microkernels/targets"
)

// model is a graph with random inputs.
type model struct {
	*graph.Graph
	inputs  []*backend.Buffer
	outputs []*graph.Node
}

func newModel(build func(m *model) *graph.Node) *model {
	m := &model{Graph: graph.New()}
	m.outputs = []*graph.Node{build(m)}
	return m
}

func (m *model) input(dims ...int) *graph.Node {
	m.inputs = append(m.inputs, must(backend.Wrap(normal(uint64(len(m.Nodes())), f32(dims...).Size()), dims...)))
	return m.Parameter("x", f32(dims...))
}

func (m *model) constant(dims ...int) *graph.Node {
	return graph.Const(m.Graph, normal(uint64(len(m.Nodes())), f32(dims...).Size()), dims...)
}

func (m *model) compile(options string, schedules ...backend.Schedule) (*backend.Executable, error) {
	return backend.CompileWith(m.Graph, m.outputs, must(backend.ParseOptions(options)), schedules)
}

func (m *model) results(e *backend.Executable) []float32 {
	return must(backend.Data[float32](must(e.Run(m.inputs...))[0]))
}

func denseLayer() *model {
	return newModel(func(m *model) *graph.Node { return nn.Relu(graph.MatMul(m.input(50, 96), m.constant(96, 200))) })
}

// The conformance suite has smaller shapes, which seldom take more than one block.
func TestRandomSchedulesGiveTheSameResults(t *testing.T) {
	defer memory.Poison()()
	const rounds = 8
	isas := targets.NamesOf(targets.Available())
	for name, c := range map[string]struct {
		options string
		build   func(m *model) *graph.Node
	}{
		"constant":  {"", func(m *model) *graph.Node { return nn.Gelu(graph.MatMul(m.input(37, 150), m.constant(150, 270))) }},
		"parameter": {"", func(m *model) *graph.Node { return graph.MatMul(m.input(60, 130), m.input(130, 200)) }},
		"transposed": {"", func(m *model) *graph.Node {
			return graph.MatMul(m.input(45, 100), graph.Transpose(m.input(150, 100), 1, 0))
		}},
		"bf16": {"math=bf16", func(m *model) *graph.Node { return graph.MatMul(m.input(21, 200), m.constant(200, 150)) }},
		"int4": {"weights=int4", func(m *model) *graph.Node { return graph.MatMul(m.input(21, 256), m.constant(256, 150)) }},
		"gated": {"", func(m *model) *graph.Node {
			x := m.input(40, 70)
			return graph.MatMul(graph.Mul(graph.MatMul(x, m.constant(70, 150)), graph.MatMul(x, m.constant(70, 150))), m.constant(150, 40))
		}},
		"attention": {"", func(m *model) *graph.Node {
			return nn.Attention{Causal: true}.Apply(m.input(1, 2, 150, 24), m.input(1, 2, 150, 24), m.input(1, 2, 150, 24))
		}},
		"convolution": {"winograd=off", func(m *model) *graph.Node {
			return nn.Convolve(m.input(2, 13, 13, 20), m.constant(3, 3, 20, 70), sameSize)
		}},
		"softmax": {"", func(m *model) *graph.Node { return nn.Softmax(m.input(6, 50, 170), 2) }},
		"columns": {"", func(m *model) *graph.Node {
			return graph.Transpose(graph.Reduce(graph.OpAdd, m.input(70, 9, 150), 1), 1, 0)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			m, seen := newModel(c.build), map[string]bool{}
			for _, isa := range isas {
				options := "isa=" + isa + "," + c.options
				want := m.results(must(m.compile(options)))
				for seed := range rounds {
					e := must(m.compile(fmt.Sprint(options, ",schedules=random:", seed)))
					seen[e.Schedules().String()] = true
					if off := relativeError(m.results(e), want); !(off < 2e-6) {
						t.Fatalf("on %s the results are off by %g with\n%v", isa, off, e.Schedules())
					}
				}
			}
			if len(seen) < rounds/2 {
				t.Errorf("only %d schedules differed", len(seen))
			}
		})
	}
}

func TestPrintedSchedulesLoadAsTheyWere(t *testing.T) {
	m := newModel(func(m *model) *graph.Node { return nn.Softmax(graph.MatMul(m.input(50, 96), m.input(96, 200)), 1) })
	for _, options := range []string{"", "schedules=random:1", "schedules=random:2"} {
		want := must(m.compile(options)).Schedules()
		if got := must(m.compile("schedules=" + written(t, want.String()))).Schedules(); !reflect.DeepEqual(got, want) {
			t.Errorf("got\n%vwant\n%v", got, want)
		}
	}
}

func written(t *testing.T, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "schedules.txt")
	if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return file
}

func TestOtherChoicesFollowFromThoseThatAreSet(t *testing.T) {
	m := denseLayer()
	plain := must(m.compile(""))
	s := backend.Schedule{Group: plain.Schedules()[0].Group, Choices: map[string]int{"rows": 3, "depth": 32}}
	e := must(m.compile("schedules="+written(t, "kiln schedules 1\n"+s.Group+" rows=1"), s))
	if got := e.Schedules()[0].Choices; got["rows"] != 3 || got["depth"] != 32 || got["chunk0"]%3 != 0 && 50%got["chunk0"] != 0 {
		t.Errorf("the schedule is %v", got)
	}
	if off := relativeError(m.results(e), m.results(plain)); !(off < 1e-6) {
		t.Errorf("the results are off by %g", off)
	}
}

func TestAnIllegalScheduleSaysWhy(t *testing.T) {
	m := denseLayer()
	group := must(m.compile("")).Schedules()[0].Group
	for choices, words := range map[string][]string{
		"rows=0":                {"rows=0", "from 1 to"},
		"rows=99999999999":      {"from 1 to"},
		"rows=3 chunk0=7":       {"chunk0=7", "a divisor of 50 or a multiple of the tile (3), such as 9"},
		"columns=3":             {"columns=3", "packed panel"},
		"unroll=3":              {"a power of two"},
		"repack=1 depth=40":     {"depth=40", "all 96 or a multiple of", "32"},
		"prefetch=-1":           {"from 0 to 1"},
		"rows=2 lanes=1 rowz=2": {`no choice "lanes"`, "columns, rows, unroll"},
	} {
		file := written(t, "kiln schedules 1\n\n"+group+" "+choices)
		_, err := m.compile("schedules=" + file)
		wantError(t, err, append(words, file+":3", group, "dot 50×200×96")...)
	}
	_, err := m.compile("schedules=" + filepath.Join(t.TempDir(), "absent.txt"))
	wantError(t, err, "option schedules", "absent.txt")
}

// The sample stands for users' files. It must never be changed to suit a release.
func TestAFileOfVersion1Loads(t *testing.T) {
	m := newModel(func(m *model) *graph.Node { return graph.MatMul(m.input(50, 96), m.constant(96, 200)) })
	m.outputs = append(m.outputs, graph.Reduce(graph.OpMax, m.input(300, 500), 1))
	var got strings.Builder
	for _, s := range must(m.compile("isa=portable,schedules=testdata/schedules-1.txt")).Schedules() {
		maps.DeleteFunc(s.Choices, func(name string, _ int) bool { return !strings.Contains("rows chunk0 depth repack tile0", name) })
		fmt.Fprintln(&got, s.Group, s.Choices)
	}
	if want := "f7f857a6b811 map[chunk0:25 depth:32 repack:1 rows:2]\n7b46b8a0a797 map[chunk0:60 tile0:2]\n"; got.String() != want {
		t.Errorf("got\n%swant\n%s", &got, want)
	}
}
