package schedule

import (
	"fmt"
	"slices"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/internal/graphcompiler/plan"
	"github.com/kiln/kiln/internal/microkernels/target"
	"github.com/kiln/kiln/layouts"
)

// Reasons says, for each loop of a scheduled group, which template and instructions it has, and why not others.
func Reasons(g *plan.Group, d target.Description) []string {
	var reasons []string
	for i, l := range g.Loops {
		t := g.Schedule.Tiles[i]
		text := nestReason(l, t)
		if l.Dot != nil {
			m, n, _ := l.Axes()
			text = fmt.Sprintf("The matmul template, with a tile of %d×%d. %s %s", t.Sizes[m], t.Sizes[n], atomReason(l, t, d), weightsReason(l, t))
			if s := t.Matmul.Skipping; s != nil {
				text += fmt.Sprintf(" A task skips the zeros of the left operand if at least %d%% of a sample are zeros.", 100-s.Densest)
			}
			if !l.Light() {
				text += " The epilogue is too heavy for the spare registers, so it runs over the tile in L1."
			}
		}
		if l.Skip.Unit > 0 {
			text += " It skips what the mask hides."
		}
		reasons = append(reasons, text)
	}
	return reasons
}

func nestReason(l *plan.Loop, t plan.Tiles) string {
	text := "A loop nest"
	switch {
	case l.Segments != nil:
		text = "A segmented reduction, whose tasks take equal shares of the edges"
	case l.Scatters():
		text = "A scatter, which keeps the order of updates that meet"
	case l.Kept < len(l.Space) && slices.ContainsFunc(l.Stores, func(s plan.Store) bool { return s.Term.Op == graph.OpMul && s.Combiner == graph.OpAdd }):
		text = "A sum of products, in a loop nest: the matmul template needs several columns, and rows enough to pay for any transposing"
	}
	text += fmt.Sprintf(". Vectors lie along axis %d, of %d points.", t.Lane, l.Space[t.Lane])
	if t.Across >= 0 {
		text += fmt.Sprintf(" An operand lies along axis %d, and is transposed in registers.", t.Across)
	}
	return text
}

func atomReason(l *plan.Loop, t plan.Tiles, d target.Description) string {
	words, scaled := l.Dot.Words, ""
	if groups := l.Dot.Groups; groups != nil {
		scaled = fmt.Sprintf(" Sums are scaled once for each group of %d steps.", groups.Size)
	}
	stored := l.Dot.Left.DType
	if t.Matmul.Main != nil {
		stored = t.Matmul.Main.From.Value.DType
	}
	switch {
	case t.Matmul.TileStep > 0:
		return fmt.Sprintf("Tile registers multiply words of %v.", words)
	case d.MultipliesTiles(words):
		return fmt.Sprintf("Dot instructions multiply words of %v: the product does not suit tile registers.", words) + scaled
	case words.Valid():
		return fmt.Sprintf("Dot instructions multiply words of %v.", words) + scaled
	case l.Dot.Groups != nil || stored.Size() < 4 && !stored.Is(layouts.Float) && l.Dot.Sum().Is(layouts.Float):
		return fmt.Sprintf("Multiply-adds in %v, as only the weights are integers; math=int8 allows dot instructions.", l.Dot.Sum()) + scaled
	case stored.Size() < 4:
		return fmt.Sprintf("Multiply-adds in %v: %s has no dot instruction for these operands, or it would not pay for this shape.", l.Dot.Sum(), d.Name)
	}
	return fmt.Sprintf("Multiply-adds in %v, which is too wide for dot instructions.", l.Dot.Sum())
}

func weightsReason(l *plan.Loop, t plan.Tiles) string {
	mm, text := t.Matmul, ""
	switch packed := isPacked(l); {
	case isSparse(&t):
		text = "The weights are mostly zeros, and are read without those."
	case packed && mm.Repack:
		text = "The weights are packed once, and decoded into panels that many rows share."
	case packed:
		text = "The weights never change, so they are packed once."
	case mm.Repack:
		text = "The right operand is neither constant nor frozen, so each run copies it into panels."
	default:
		text = "The right operand is neither constant nor frozen, and is read where it lies, as a copy would not pay."
	}
	if mm.Period > 0 {
		text += " The next block is prefetched."
	}
	return text
}
