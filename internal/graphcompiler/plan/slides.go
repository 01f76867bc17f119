package plan

// Slide is a kept and a reduced axis along which windows overlap.
type Slide struct{ Places, Taps int }

// Slides returns the read whose windows a reduction folds, if it has whole vectors along a kept
// axis, and the other axes along which they overlap. A scan has none, as its points must keep their order.
func (l *Loop) Slides(lane int) (image *Term, slides []Slide) {
	if l.Scans() {
		return nil, nil
	}
	for _, r := range l.Reads() {
		strides := r.From.Strides
		if lane >= l.Kept || r.Kind != Read || strides[lane] != 1 {
			continue
		}
		for places, step := range strides[:lane] {
			for taps := l.Kept; taps < len(strides); taps++ {
				if tap := strides[taps]; step > 0 && tap > 0 && step%tap == 0 && step/tap < l.Space[taps] {
					slides = append(slides, Slide{places, taps})
					break
				}
			}
		}
		if slides != nil {
			return r, slides
		}
	}
	return nil, nil
}
