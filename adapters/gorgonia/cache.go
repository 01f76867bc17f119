package kiln

// Machines whose graphs translate alike share one executable. The key is the
// translation itself, so no parameter of an op can be missing from it.

import (
	"cmp"
	"crypto/sha256"
	encoding "encoding/binary"
	"slices"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
	"gorgonia.org/tensor"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/layouts"
)

const cachedExecutables = 64

type executableKey struct {
	options   backend.Options
	structure [sha256.Size]byte
}

// New fails only for a size that is not positive.
var executables, _ = lru.New[executableKey, func() (*backend.Executable, error)](cachedExecutables)

func init() { memory.OnShortage(executables.Purge) }

func (c *compiler) executable() (*backend.Executable, error) {
	f, options := graph.Function{Graph: c.graph, Outputs: c.outputs}, c.settings.backend
	compile := sync.OnceValues(func() (*backend.Executable, error) { return backend.Compile(f.Graph, f.Outputs, options) })
	s := structure{invoked: c.invoked}
	hasFile := cmp.Or(options.Schedules, "off") != "off" || cmp.Or(options.Tune, "off") != "off" // which may have changed
	if f.Err() != nil || hasFile || !s.addFunction(f) {
		return compile()
	}
	key := executableKey{options, sha256.Sum256(s.data)}
	if options.Executables > 0 {
		executables.Resize(options.Executables)
	}
	if cached, found, _ := executables.PeekOrAdd(key, compile); found {
		executables.Get(key) // makes it recent
		compile = cached
	}
	e, err := compile()
	if err != nil { // a refusal for memory may not last
		executables.Remove(key)
	}
	return e, err
}

// structure encodes all that a function's results depend on.
type structure struct {
	data    []byte
	invoked map[*graph.Callee]bool
}

func (s *structure) add(numbers ...int) {
	s.data = encoding.AppendVarint(s.data, int64(len(numbers)))
	for _, n := range numbers {
		s.data = encoding.AppendVarint(s.data, int64(n))
	}
}

func (s *structure) addBytes(data []byte) {
	s.add(len(data))
	s.data = append(s.data, data...)
}

func (s *structure) addNodes(nodes []*graph.Node) {
	s.add(len(nodes))
	for _, n := range nodes {
		s.add(n.ID())
	}
}

// addFunction reports false for a function that calls unknown Go code, which cannot be compared.
func (s *structure) addFunction(f graph.Function) bool {
	s.addNodes(f.Outputs)
	s.add(len(f.Graph.Nodes()))
	for _, n := range f.Graph.Nodes() {
		s.addBytes(n.AppendSignature(make([]byte, 0, 64)))
		s.addNodes(n.Args)
		switch {
		case n.Frozen:
			s.add()
		case n.Literal != nil:
			s.addBytes(n.Literal.Bytes())
		case s.invoked[n.Callee]:
			s.addBytes([]byte(n.Callee.Routine.Name))
		case n.Callee != nil:
			if n.Callee.Routine != nil || slices.ContainsFunc(n.Callee.Bodies, func(body graph.Function) bool { return !s.addFunction(body) }) {
				return false
			}
		}
	}
	return true
}

// routines are a program's own Go code. An executable may serve many programs, so
// each run tells it the id under which they are found.
type routines struct {
	list []task
	id   int64
}

type task = func(results, args [][]byte, i int) error

var (
	running sync.Map // the list for the id of each run in progress
	lastID  atomic.Int64
)

// invoke is Graph.Invoke for a routine that holds a part of this machine's graph.
func (c *compiler) invoke(routine graph.Routine, args ...*graph.Node) []*graph.Node {
	own := &c.program.routines
	if own.list == nil {
		own.id = lastID.Add(1)
		c.runID = c.ownTensor("the id of the run", newTensor(tensor.Int64, []int{1}), func(t *tensor.Dense) { t.Int64s()[0] = own.id })
	}
	position := len(own.list)
	own.list = append(own.list, routine.Run)
	routine.Run = func(results, args [][]byte, i int) error {
		list, _ := running.Load(layouts.Elements[int64](args[0])[0])
		return list.([]task)[position](results, args[1:], i)
	}
	results := c.graph.Invoke(routine, append([]*graph.Node{c.runID}, args...)...)
	if results[0].Err() == nil {
		c.invoked[results[0].Args[0].Callee] = true
	}
	return results
}
