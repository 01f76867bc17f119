package plan

import (
	"fmt"
	"strings"
)

func (l Level) String() string {
	return [...]string{"unplaced", "band", "arena", "input", "output", "constant"}[l]
}

func (v *Value) String() string {
	switch {
	case v.Packing != nil:
		return fmt.Sprintf("v%d:packed", v.ID)
	case v.Level == Band || v.Level == Constant:
		return fmt.Sprintf("v%d:%v", v.ID, v.Level)
	}
	return fmt.Sprintf("v%d:%v@%d", v.ID, v.Level, v.Memory().At)
}

func (a Access) String() string {
	if a.Windows > 0 {
		return fmt.Sprintf("%v %v in one of %d windows %d apart:", a.Value, a.Strided, a.Windows, a.Step)
	}
	return fmt.Sprint(a.Value, a.Strided)
}

// String prints the plan with its schedules.
func (p *Plan) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "arena %d bytes\n", p.Arena)
	for i, phase := range p.Phases {
		for _, g := range phase {
			fmt.Fprintf(&text, "phase %d: %v", i, g)
		}
	}
	return text.String()
}

func (g *Group) String() string {
	if g.Call != nil {
		return fmt.Sprintln(g.Call.Results, "←", g.Call.Kind, g.Call.Args)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "group, chunks %v\n", g.Schedule.Chunks)
	for i, l := range g.Loops {
		fmt.Fprintf(&text, "  loop %v reducing %v", l.Space[:l.Kept], l.Space[l.Kept:])
		if l.Skip.Unit > 0 {
			fmt.Fprint(&text, " skipping along ", l.Skip.Axis)
		}
		if i < len(g.Schedule.Tiles) {
			fmt.Fprint(&text, " ", g.Schedule.Tiles[i])
		}
		text.WriteString("\n")
		l.print(&text)
	}
	return text.String()
}

func (t Tiles) String() string {
	text := fmt.Sprintf("{Sizes:%v Lane:%d Strands:%d Ahead:%v Across:%d}", t.Sizes, t.Lane, t.Strands, t.Ahead, t.Across)
	if m := t.Matmul; m.Block != nil {
		text += fmt.Sprintf(" {Block:%v Depth:%d Repack:%v Panel:%d Period:%d Ahead:%d}", m.Block, m.Depth, m.Repack, m.Panel, m.Period, m.Ahead)
		if m.AheadLeft > 0 {
			text += fmt.Sprintf(" {AheadLeft:%d}", m.AheadLeft)
		}
		if s := m.Skipping; s != nil {
			text += fmt.Sprintf(" {Skipping:%v Turn:%d Densest:%d}", s.Tiles, s.Turn, s.Densest)
		}
		if m.TileStep > 0 {
			text += fmt.Sprintf(" {TileStep:%d CopyLeft:%v}", m.TileStep, m.CopyLeft)
		}
	}
	return text
}

func (l *Loop) print(text *strings.Builder) {
	names := map[*Term]string{}
	for i, t := range l.Terms() {
		names[t] = fmt.Sprint("t", i)
		fmt.Fprintf(text, "    %s %v = ", names[t], t.DType)
		switch t.Kind {
		case Apply:
			fmt.Fprint(text, t.Op)
		case Read, Lookup, Table:
			fmt.Fprint(text, t.From)
		case Scalar:
			fmt.Fprintf(text, "%#x", t.Bits)
		case Philox:
			fmt.Fprint(text, "philox ", t.From.Strided)
		case Index:
			fmt.Fprint(text, "index ", t.From.Strided)
		case Retyped, LaneNumber, Shuffled, Choice, Record, Entry:
			fmt.Fprint(text, [...]string{"retyped", "lane", "shuffled", "choice", "record", "entry"}[t.Kind-Retyped], t.From.printed())
		case Word:
			fmt.Fprint(text, "word")
		case Product:
			l.Dot.print(text, names)
		}
		for _, arg := range t.Args {
			fmt.Fprint(text, " ", names[arg])
		}
		text.WriteString("\n")
	}
	for _, s := range l.Stores {
		combine := ""
		if s.Combiner != 0 {
			combine = s.Combiner.String() + " of "
		}
		if l.Segments != nil && s.Combiner != 0 {
			combine += "the segments " + names[l.Segments] + " of "
		}
		if s.Running {
			combine = "running " + combine
		}
		fmt.Fprintf(text, "    %v%s ← %s%s\n", s.To, names[s.Number], combine, names[s.Term])
	}
}

// print writes the product. If there is none, its term stands for a segment's total.
func (d *Dot) print(text *strings.Builder, names map[*Term]string) {
	if d == nil {
		text.WriteString("total")
		return
	}
	text.WriteString("dot ")
	if d.Words.Valid() {
		fmt.Fprint(text, d.Words, " ")
	}
	fmt.Fprint(text, names[d.Left], " ", names[d.Right])
	if g := d.Groups; g != nil {
		fmt.Fprint(text, " in groups of ", g.Size)
		for i, pair := range g.Factors() {
			fmt.Fprintf(text, ", %s %s×%s", [...]string{"start", "scale", "offset"}[i], names[pair[0]], names[pair[1]])
		}
	}
}
