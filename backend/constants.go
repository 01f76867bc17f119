package backend

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"time"
	"weak"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/idioms"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/memory"
	"github.com/kiln/kiln/layouts"
)

// A recipe is a hash of how a constant is computed from literals. Executables
// that need the same one, such as those for other batch sizes, share the result.
type recipe [sha256.Size]byte

// A literal of more bytes than this is taken for weights.
const smallLiteral = 4096

// Neither map keeps a literal alive: its entries go when it does.
var (
	recipes sync.Map // of each weak.Pointer[graph.Literal]
	results sync.Map // a weak.Pointer[graph.Literal] for each recipe
)

// recipeOf returns the recipe that made a literal. One that came from outside
// gets a random one, unless it is small enough to be told by its contents.
func recipeOf(l *graph.Literal) recipe {
	if l.Shape().Bytes() <= smallLiteral {
		return sha256.Sum256(l.Bytes())
	}
	var fresh recipe
	_, _ = rand.Read(fresh[:])
	return remember(l, fresh)
}

// remember gives a literal a recipe, unless it has one, and returns that.
func remember(l *graph.Literal, r recipe) recipe {
	pointer := weak.Make(l)
	known, had := recipes.LoadOrStore(pointer, r)
	if !had {
		runtime.AddCleanup(l, func(r recipe) {
			recipes.Delete(pointer)
			results.CompareAndDelete(r, pointer)
		}, r)
	}
	return known.(recipe)
}

func resultOf(r recipe) *graph.Literal {
	pointer, _ := results.Load(r)
	known, _ := pointer.(weak.Pointer[graph.Literal])
	return known.Value()
}

// share returns the one literal for a recipe: l, unless another goroutine was quicker.
func share(l *graph.Literal, r recipe) *graph.Literal {
	for {
		pointer, _ := results.LoadOrStore(r, weak.Make(l))
		if first := pointer.(weak.Pointer[graph.Literal]).Value(); first != nil {
			remember(first, r)
			return first
		}
		results.CompareAndDelete(r, pointer)
	}
}

// recipesOf returns the recipe of each node, by its ID. The options are in them, as they set the order of sums.
func (c *compiler) recipesOf(f graph.Function) []recipe {
	all, options := make([]recipe, len(f.Graph.Nodes())), c.target.Description().Name+" "+strconv.Itoa(c.threads)+" "+c.fusion
	for _, n := range f.Live() {
		all[n.ID()] = recipeOfNode(n, options, all)
	}
	return all
}

// recipeOfNode returns a node's recipe, given those of earlier ones.
func recipeOfNode(n *graph.Node, options string, earlier []recipe) recipe {
	text := n.AppendSignature(make([]byte, 0, 256))
	if len(n.Args) == 0 { // the others have them through their operands
		text = append(text, options...)
	}
	switch n.Kind {
	case graph.KindConstant:
		r := recipeOf(n.Literal)
		text = append(text, r[:]...)
	case graph.KindParameter:
		text = binary.AppendVarint(text, int64(slices.Index(n.Graph().Parameters(), n)))
	}
	for _, arg := range n.Args {
		text = append(text, earlier[arg.ID()][:]...)
	}
	return sha256.Sum256(text)
}

// evaluate returns the outputs of a function that reads no parameter.
func (c *compiler) evaluate(f graph.Function) ([]*graph.Literal, error) {
	defer func(before time.Duration, start time.Time) { c.stats.ConstantTime = before + time.Since(start) }(c.stats.ConstantTime, time.Now())
	wanted, literals, missing := c.recipesOf(f), make([]*graph.Literal, len(f.Outputs)), graph.Function{Graph: f.Graph}
	sources := spilledIn(f)
	defer evict(sources)
	compressed := len(sources) > 0 || c.precision.Weights != "off"
	var outputs [][]byte
	for i, n := range f.Outputs {
		if c.precision.Weights != "off" {
			c.derived.used += n.Shape.Bytes()
		}
		if literals[i] = resultOf(wanted[n.ID()]); literals[i] != nil {
			continue
		}
		var err error
		if literals[i], err = c.newResult(n.Shape, compressed); err != nil {
			return literals, err
		}
		if missing.Outputs, outputs = append(missing.Outputs, n), append(outputs, memory.Borrow(literals[i].Storage())); compressed {
			c.derived.made += n.Shape.Bytes()
		}
	}
	if len(outputs) == 0 {
		return literals, nil
	}
	generic, weights := withoutWeights(missing)
	p, _, err := c.preparation(generic)
	if err == nil {
		err = p.runOnce(outputs, weights)
		runtime.KeepAlive(f.Graph)
	}
	for i, n := range f.Outputs {
		if err == nil {
			literals[i] = share(literals[i], wanted[n.ID()])
		}
	}
	return literals, err
}

// withoutWeights returns a function of constants with a parameter for each large one, and their memory, which f keeps valid.
func withoutWeights(f graph.Function) (_ graph.Function, weights [][]byte) {
	g, copies := graph.New(), make([]*graph.Node, len(f.Graph.Nodes()))
	copyOf := func(n *graph.Node) *graph.Node { return copies[n.ID()] }
	for _, n := range f.Live() {
		if n.Kind == graph.KindConstant && n.Shape.Bytes() > smallLiteral {
			copies[n.ID()], weights = g.Parameter("weights", n.Shape), append(weights, memory.Borrow(n.Literal.Storage()))
		} else {
			copies[n.ID()] = g.Clone(n, idioms.Map(n.Args, copyOf)...)
		}
	}
	return graph.Function{Graph: g, Outputs: idioms.Map(f.Outputs, copyOf)}, weights
}

// preparation returns the program of a function that prepares weights, which all layers of one shape
// share, and the recipes of its outputs. Its kernels do not count in the stats.
func (c *compiler) preparation(f graph.Function) (_ *program, outputs []recipe, err error) {
	all, joint := c.recipesOf(f), sha256.New()
	for _, n := range f.Outputs {
		outputs = append(outputs, all[n.ID()])
		joint.Write(all[n.ID()][:])
	}
	key, programs := recipe(joint.Sum(nil)), c.derived.programs
	if programs[key] == nil {
		defer func(before Stats) { c.stats = before }(c.stats)
		programs[key], err = c.compile(f, nil)
	}
	return programs[key], outputs, err
}

// packed returns a constant in its packed layout.
func (c *compiler) packed(v *plan.Value) (*graph.Literal, error) {
	literals, err := c.evaluate(packing(graph.New().Constant(v.Literal), v.Packing))
	return literals[0], err
}

// packing returns the function that packs a node.
func packing(source *graph.Node, p *plan.Packing) graph.Function {
	g, panels := source.Graph(), p.Panels
	x := toPack(source, p)
	x = graph.Pad(x, graph.ScalarLike(x, 0), x.Shape.Rank()-1, 0, panels.Count()*panels.Width-panels.Columns)
	x = graph.Reshape(x, layouts.Product(p.Batch), panels.Rows, panels.Count(), panels.Width)
	return graph.Function{Graph: g, Outputs: []*graph.Node{graph.Transpose(x, 0, 2, 1, 3)}}
}

// toPack returns the elements or the words that go into panels.
func toPack(source *graph.Node, p *plan.Packing) *graph.Node {
	part := func(i int) *graph.Node {
		return graph.View(source, slices.Concat(p.Batch, p.Rows, []int{p.Panels.Columns}),
			layouts.Strided{Offset: p.Source.Offset + i*p.Parts.Apart, Strides: p.Source.Strides})
	}
	if !p.Parts.DType.Valid() {
		return part(0)
	}
	size, words := p.Parts.DType.Size(), source.Graph().Scalar(layouts.Uint32, 0)
	for i := range 4 / size {
		bits := graph.Convert(graph.Bitcast(part(i), layouts.Sized(layouts.Unsigned, size)), layouts.Uint32)
		words = graph.Apply(graph.OpOr, words, graph.Apply(graph.OpShiftLeft, bits, graph.ScalarLike(bits, float64(8*size*i))))
	}
	return words
}
