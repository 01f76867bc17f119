package plan

import "github.com/kiln/kiln/layouts"

const (
	// StreamRows is the most rows that only wait for weights that are not packed.
	StreamRows = 2
	// Streams is how many rows of such weights they take at a time. Those are best far apart: each stream then runs
	// on through memory, and the CPU's prefetching need not start afresh.
	Streams = 8
)

// Dot makes a loop a matrix product over the space batch… × M × N × K…. Its
// stores are the epilogue, in which a Product term is the sum of Left × Right.
type Dot struct {
	Left, Right *Term
	Words       layouts.Words // if it is valid, the operands are such words, and the depth counts those
	Groups      *Groups
	// Round, if other products read the same weights, is the bytes of weights that are read from one to the next.
	Round int
	// Summed says that the products are also added up along the axes of the batch that the stores do not move on.
	Summed bool
	Zeros  bool // the left operand is likely to have many
}

// Sum returns the type of the products.
func (d *Dot) Sum() layouts.DType {
	if d.Words.Valid() {
		return d.Words.Sum()
	}
	return d.Left.DType
}

// Axes returns the axes of a matrix product's rows and columns, and the first of its depth.
func (l *Loop) Axes() (m, n, k int) { return l.Kept - 2, l.Kept - 1, l.Kept }

// InnerDepth returns the depths at each point of a matrix product's first depth axis.
func (l *Loop) InnerDepth() int { return layouts.Product(l.Space[l.Kept+1:]) }

// DepthUnit returns a multiple of every step that prefetching and repacking take along that axis.
func (l *Loop) DepthUnit() int {
	const depths = 32
	if l.InnerDepth() >= depths {
		return 1
	}
	return depths
}

// Weights returns the read that brings the most of a matrix product's right
// operand, or nil if none varies along both the columns and the depth. It also
// returns how many bytes all of those bring, for one matrix of the batch.
func (l *Loop) Weights() (main *Term, bytes int) {
	_, n, _ := l.Axes()
	most := 0
	for _, t := range l.Dot.Right.All() {
		if t.Kind != Read || t.From.Strides[n] == 0 {
			continue
		}
		if depths := layouts.Product(t.From.Varying(l.Space, l.Kept, len(l.Space))); depths > 1 {
			size := depths * l.Space[n] * t.From.Value.DType.Size()
			if bytes += size; size > most {
				main, most = t, size
			}
		}
	}
	return main, bytes
}

// Varying returns the extents of those axes, from first up to end, along which a moves.
func (a Access) Varying(space []int, first, end int) []int {
	var extents []int
	for axis := first; axis < end; axis++ {
		if space[axis] > 1 && a.Strides[axis] != 0 {
			extents = append(extents, space[axis])
		}
	}
	return extents
}

// Matmul is the part of a schedule that only a matrix product has.
type Matmul struct {
	Block    []int // the results that are worked on together, along each kept axis: a task's, or a part of them
	Depth    int   // of the right operand's block that stays in cache while all rows pass, along the first depth axis
	Main     *Term // the read that prefetching and repacking go by, as Loop.Weights gave it
	NextRows bool  // each row of tiles prefetches the left operand of the next
	Repack   bool  // copy each block into panels first
	Zips     bool  // the right operand's words are made from whole vectors of its rows, where there are enough columns
	Panel    int   // their width
	Wide     bool  // it is a vector more than usual
	Period   int   // if set, a part of the next block is prefetched every so many depths
	Ahead    int   // or, with each load, fetch what lies so many elements further on

	RowsFirst bool // tasks with the same rows come together, in place of those with the same weights
	AheadLeft int  // if set, the left operand lies along its rows, and is prefetched so many ahead; when skipping, so many rows ahead

	TileStep int  // if set, the sums are made in tile registers, so many words of depth at a time
	CopyLeft bool // for those, copy each strip of the left operand first

	Skipping *Skipping
}

// Skipping is a second form of a product, which skips the zeros of its left operand.
type Skipping struct {
	Tiles       // of one row, in blocks that are one tile wide and at most 64 deep
	Turn    int // if set, the left operand lies along its rows, and is transposed so many of them at a time
	Densest int // a task takes this form if at most this percentage of a sample is not zero
}
