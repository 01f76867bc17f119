package sparse_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/sparse"
	"github.com/kiln/kiln/layouts"
)

// problem is a product. first holds the offsets of a CSR matrix, or else row indices.
type problem[I layouts.Index] struct {
	csr                  bool
	rows, columns, width int
	first, indices       []I
	values, dense        []float32
}

// random returns a problem whose first rows have the most entries, and its result.
func random[I layouts.Index](csr bool, rows, columns, entries, width int) (problem[I], []float32) {
	r, p := rand.New(rand.NewPCG(1, 2)), problem[I]{csr: csr, rows: rows, columns: columns, width: width}
	for range entries {
		p.first = append(p.first, I(r.Float64()*r.Float64()*float64(rows)))
		p.indices, p.values = append(p.indices, I(r.IntN(columns))), append(p.values, float32(r.IntN(9)-4))
	}
	for range columns * width {
		p.dense = append(p.dense, float32(r.IntN(9)-4))
	}
	if csr {
		slices.Sort(p.first)
	}
	want := make([]float32, rows*width)
	for e, row := range p.first {
		for c := range width {
			want[int(row)*width+c] += p.values[e] * p.dense[int(p.indices[e])*width+c]
		}
	}
	if csr {
		offsets := make([]I, rows+1)
		for row := range offsets {
			at, _ := slices.BinarySearch(p.first, I(row))
			offsets[row] = I(at)
		}
		p.first = offsets
	}
	return p, want
}

func operand[T layouts.Element](g *graph.Graph, inputs *[]*backend.Buffer, constant bool, flat []T, dims ...int) *graph.Node {
	if constant {
		return graph.Const(g, flat, dims...)
	}
	b, _ := backend.Wrap(flat, dims...)
	*inputs = append(*inputs, b)
	return g.Parameter("x", b.Shape())
}

func (p problem[I]) compile(constant bool, opts backend.Options) (exe *backend.Executable, inputs []*backend.Buffer, err error) {
	g := graph.New()
	first, indices := operand(g, &inputs, constant, p.first, len(p.first)), operand(g, &inputs, constant, p.indices, len(p.indices))
	values, x := operand(g, &inputs, constant, p.values, len(p.values)), operand(g, &inputs, false, p.dense, len(p.dense)/p.width, p.width)
	multiply := sparse.COO{Rows: p.rows, Columns: p.columns, RowIndices: first, ColumnIndices: indices, Values: values}.MatMul
	if p.csr {
		multiply = sparse.CSR{Rows: p.rows, Columns: p.columns, Offsets: first, ColumnIndices: indices, Values: values}.MatMul
	}
	exe, err = backend.Compile(g, []*graph.Node{multiply(x)}, opts)
	return exe, inputs, err
}

func (p problem[I]) run(constant bool, opts backend.Options) (result []float32, arena int, err error) {
	exe, inputs, err := p.compile(constant, opts)
	if err != nil {
		return nil, 0, err
	}
	outputs, err := exe.Run(inputs...)
	if err != nil {
		return nil, 0, err
	}
	return layouts.Elements[float32](outputs[0].Bytes()), exe.Stats().ArenaBytes, nil
}

// forms calls test for each format, with constant and with changing indices.
func forms(test func(csr, constant bool)) {
	for form := range 4 {
		test(form&1 != 0, form&2 != 0)
	}
}

func testProducts[I layouts.Index](t *testing.T) {
	for _, size := range [][4]int{{0, 0, 0, 3}, {5, 0, 0, 20}, {0, 5, 0, 20}, {5, 7, 0, 1}, {1, 1, 1, 1}, {300, 211, 2000, 1}, {97, 40, 500, 3}, {1001, 503, 40_000, 70}} {
		forms(func(csr, constant bool) {
			p, want := random[I](csr, size[0], size[1], size[2], size[3])
			got, arena, err := p.run(constant, backend.Options{})
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("%v, csr %v, constant %v: wrong result, or %v", size, csr, constant, err)
			}
			if limit := 32*(size[0]+size[2]) + 4096; arena > limit {
				t.Errorf("%v, csr %v, constant %v: %d bytes of working memory, want at most %d", size, csr, constant, arena, limit)
			}
		})
	}
}

func TestProducts(t *testing.T) {
	testProducts[int32](t)
	testProducts[int64](t)
}

func TestSumsDoNotDependOnThreads(t *testing.T) {
	forms(func(csr, constant bool) {
		p, _ := random[int32](csr, 12, 300, 90_000, 19)
		for i := range p.values {
			p.values[i] /= float32(i%97 + 1)
		}
		one, _, err := p.run(constant, backend.Options{Threads: 1})
		if many, _, _ := p.run(constant, backend.Options{Threads: 5}); err != nil || !slices.Equal(one, many) {
			t.Errorf("csr %v, constant %v: the results differ, or %v", csr, constant, err)
		}
	})
}

func TestHeavyRowsAreSummedInPieces(t *testing.T) {
	forms(func(csr, constant bool) {
		for _, width := range []int{1, 19} {
			p, want := random[int64](csr, 9, 300, 150_000, width) // some rows are heavy, and some not
			if got, arena, err := p.run(constant, backend.Options{}); err != nil || !slices.Equal(got, want) || csr && arena > 10_000 {
				t.Errorf("csr %v, constant %v, width %d: wrong result, %d bytes of working memory, or %v", csr, constant, width, arena, err)
			}
		}
	})
}

func TestSpareRoomIsIgnored(t *testing.T) {
	p, want := random[int32](true, 20, 10, 50, 5)
	p.indices, p.values = append(p.indices, -7, 99), append(p.values, 1, 1)
	if got, _, err := p.run(false, backend.Options{}); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
}

func TestBadMatricesAreErrors(t *testing.T) {
	type matrix = problem[int32]
	for _, c := range []struct {
		csr   bool
		spoil func(*matrix)
		cause string
	}{
		{true, func(p *matrix) { p.first[0] = 1 }, "the first offset is 1"},
		{true, func(p *matrix) { p.first[3] = -1 }, "row 2 goes from"},
		{true, func(p *matrix) { p.first[20] = 51 }, "to 51, among 50 entries"},
		{true, func(p *matrix) { p.indices[7] = 10 }, "entry 7 is in column 10, and there are 10"},
		{true, func(p *matrix) { p.rows++ }, "21 rows take one more offset"},
		{true, func(p *matrix) { p.columns++ }, "each of the 11 columns"},
		{false, func(p *matrix) { p.first[4] = 20 }, "entry 4 is in row 20"},
		{false, func(p *matrix) { p.indices[49] = -1 }, "entry 49 is in column -1"},
		{false, func(p *matrix) { p.first = p.first[1:] }, "a row and a column"},
		{false, func(p *matrix) { p.values = p.values[1:] }, "one value for each"},
		{false, func(p *matrix) { p.rows = -1 }, "cannot be -1 rows"},
	} {
		for form := range 4 {
			p, _ := random[int32](c.csr, 20, 10, 50, 1+form/2*30)
			c.spoil(&p)
			if _, _, err := p.run(form%2 == 0, backend.Options{}); err == nil || !strings.Contains(err.Error(), c.cause) {
				t.Errorf("got %v, want %q", err, c.cause)
			}
		}
	}
}

func BenchmarkMatMul(b *testing.B) {
	for _, size := range [][3]int{{10_000, 100_000, 1}, {10_000, 100_000, 16}, {10_000, 100_000, 128}, {100_000, 2_000_000, 1}, {100_000, 2_000_000, 64}} {
		forms(func(csr, constant bool) {
			b.Run(fmt.Sprintf("rows=%d,entries=%d,width=%d/csr=%v,constant=%v", size[0], size[1], size[2], csr, constant), func(b *testing.B) {
				p, _ := random[int32](csr, size[0], size[0], size[1], size[2])
				exe, inputs, err := p.compile(constant, backend.Options{})
				if err != nil {
					b.Fatal(err)
				}
				outputs, err := exe.Run(inputs...)
				for err == nil && b.Loop() {
					err = exe.RunInto(outputs, inputs)
				}
				if err != nil {
					b.Fatal(err)
				}
			})
		})
	}
}
