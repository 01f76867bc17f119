package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kiln/kiln/internal/microkernels/ir"
)

// Verify checks that every access stays inside its value, that nothing is read
// before it is complete, and that each schedule that is set is legal.
func (p *Plan) Verify() error {
	complete := map[*Value]bool{}
	for _, phase := range p.Phases {
		for _, g := range phase {
			if err := errors.Join(g.checkAccesses(complete), g.checkSchedule()); err != nil {
				return fmt.Errorf("%w, in\n%v", err, g)
			}
		}
		for _, g := range phase {
			for _, v := range g.Writes() {
				complete[v] = v.Level != Band
			}
		}
	}
	return nil
}

func (g *Group) checkAccesses(complete map[*Value]bool) error {
	ready := func(v *Value) bool { return complete[v] || v.Level == Input || v.Level == Constant || v.Size == 0 }
	if g.Call != nil && slices.ContainsFunc(g.Call.Args, func(v *Value) bool { return !ready(v) }) {
		return errors.New("an operand is read before it is complete")
	}
	inRows := map[*Value]bool{} // written by an earlier loop, row by row
	for _, l := range g.Loops {
		if g.Outer > l.Kept || !slices.Equal(l.Space[:g.Outer], g.Loops[0].Space[:g.Outer]) {
			return errors.New("the loops do not share their outer axes")
		}
		for _, t := range l.Reads() {
			v := t.From.Value.Memory()
			if err := t.From.check(l.Space); err != nil {
				return err
			}
			fromBand := inRows[v] && (t.Kind == Read || t.Kind == Record || g.Outer == 0) && t.From.InRows(l.Space, g.Outer)
			if !fromBand && !ready(v) {
				return fmt.Errorf("%v is read before it is complete", t.From)
			}
		}
		for _, s := range l.Stores {
			if err := s.To.check(l.Space); err != nil {
				return err
			}
			byRow, ok := inRows[s.To.Value]
			inRows[s.To.Value] = (byRow || !ok) && s.To.InRows(l.Space, g.Outer)
		}
	}
	return nil
}

func (a Access) check(space []int) error {
	if len(a.Strides) != len(space) {
		return fmt.Errorf("%v does not suit the space %v", a, space)
	}
	if part := a.Part(space); part.First < 0 || part.End > a.Value.Size {
		return fmt.Errorf("%v leaves its %d elements", a, a.Value.Size)
	}
	return nil
}

func (g *Group) checkSchedule() error {
	s := g.Schedule
	if s.Tiles == nil {
		return nil
	}
	if len(s.Chunks) != g.Outer || len(s.Tiles) != len(g.Loops) {
		return errors.New("the schedule is for another group")
	}
	for i, l := range g.Loops {
		for a, chunk := range s.Chunks {
			if size := s.Tiles[i].Sizes[a]; l.Space[a]%chunk != 0 && chunk%size != 0 {
				return fmt.Errorf("tiles of %d do not divide chunks of %d", size, chunk)
			}
		}
		if err := s.Tiles[i].checkBlock(l, s.Chunks); err != nil {
			return err
		}
	}
	if s.Owners > 1 && !g.mayHaveOwners() {
		return errors.New("only a scatter whose windows lie apart, with tiles of one edge, can have owners")
	}
	if g.Serial() && !g.keepsEdgeOrder() {
		return errors.New("the chunks take updates that overwrite each other out of order")
	}
	if g.Tasks() >= ir.MaxDividend {
		return fmt.Errorf("%d tasks are too many", g.Tasks())
	}
	return nil
}

func (t Tiles) checkBlock(l *Loop, chunks []int) error {
	if l.Dot == nil {
		return nil
	}
	_, n, k := l.Axes()
	block, columns := t.Matmul.Block[n], l.Space[n]
	if n < len(chunks) {
		columns = chunks[n]
	}
	if block < columns && (block%t.Sizes[n] != 0 || columns < l.Space[n] && columns%block != 0) {
		return fmt.Errorf("blocks of %d columns do not suit tiles of %d in tasks of %d", block, t.Sizes[n], columns)
	}
	if s := t.Matmul.Skipping; s != nil {
		if err := s.checkBlock(l, chunks); err != nil {
			return err
		}
	}
	step := t.Sizes[k]
	if t.Matmul.Repack || t.Matmul.Period > 0 {
		step = l.DepthUnit()
	}
	if l.Space[k]%t.Matmul.Depth != 0 && t.Matmul.Depth%step != 0 {
		return fmt.Errorf("steps of %d do not divide blocks of depth %d", step, t.Matmul.Depth)
	}
	return nil
}
