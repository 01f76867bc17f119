package schedule

import (
	"slices"

	"github.com/kiln/kiln/internal/graphcompiler/plan"
)

// slide tiles a reduction of windows that overlap, as a depthwise convolution's do, so that
// a patch of them shares its loads. It reports whether the loop is of that kind.
func (s scheduler) slide(l *plan.Loop, t *plan.Tiles) bool {
	const mostTaps, mostPlaces, mostPoints, spare = 32, 14, 800, 2
	image, slides := l.Slides(t.Lane)
	if image == nil || len(l.Stores) > 1 || !l.Light() {
		return false
	}
	room, across := s.Registers-spare, slides[len(slides)-1]
	if filters := t.Lane - 1; image.From.Strides[filters] == 0 { // which share their loads without any unrolling
		t.Sizes[filters] = evenly(l.Space[filters], s.Registers/8, 1)
		t.Sizes[across.Places] = evenly(l.Space[across.Places], s.Registers*3/4/t.Sizes[filters], 1)
		return true
	}
	// The points come in the image's order, so a weight has a register from its first window to its last.
	taps := evenly(l.Space[across.Taps], mostTaps, 1)
	wide := min(max(room-taps, room/2), mostPlaces)
	if len(slides) > 1 {
		down := slides[len(slides)-2]
		rows := l.Space[down.Taps]
		if l.Space[across.Places] < l.Space[across.Taps] && l.Space[down.Places] < rows { // a kernel's gradient: few sums, and long ones
			taps = evenly(l.Space[across.Taps], s.Registers/4, 1)
			wide = min(l.Space[across.Places], room-taps)
			t.Sizes[down.Places] = evenly(l.Space[down.Places], (room-taps)/wide, 1)
		} else if half := min(room/2-taps, mostPoints/(2*rows*taps)); 3*half >= wide {
			wide, t.Sizes[down.Places], t.Sizes[down.Taps] = half, 2, rows
		}
	}
	t.Sizes[across.Places], t.Sizes[across.Taps] = evenly(l.Space[across.Places], wide, 1), taps
	if len(slides) > 1 && image.From.Value.Level != plan.Band && image.From.Value.Bytes() > s.L2*s.threads {
		t.Ahead = nextLines(l, *t, image.From, slides[len(slides)-2], across)
	}
	return true
}

// nextLines returns the pixels that the tile below will be the first to read, as one
// for each window, or a few if they have strides. A tile reads too many short runs for the hardware to foresee.
func nextLines(l *plan.Loop, t plan.Tiles, image plan.Access, down, across plan.Slide) (ahead []plan.Access) {
	line, pixel := image.Strides[down.Taps], image.Strides[across.Taps]
	high, wide := image.Strides[down.Places], image.Strides[across.Places]
	first := image.Offset + (t.Sizes[down.Places]-1)*high + l.Space[down.Taps]*line
	image.Strides = slices.Concat(image.Strides[:l.Kept], make([]int, len(l.Space)-l.Kept))
	for y := 0; y < high; y += line {
		for x := 0; x < wide; x += pixel {
			image.Offset = first + y + x
			ahead = append(ahead, image)
		}
	}
	return ahead
}

// sharedLines returns how many lines of an image the windows in a band of pixels would have in a tile.
func (s scheduler) sharedLines(g *plan.Group) int {
	lines := 1
	for _, l := range g.Loops {
		if l.Dot == nil && g.Outer > 1 && l.Kept > g.Outer && l.Kept < len(l.Space) {
			t, _ := s.tiles(l)
			lines = max(lines, t.Sizes[g.Outer-2])
		}
	}
	return lines
}
