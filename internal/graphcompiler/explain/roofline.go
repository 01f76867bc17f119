package explain

import (
	"fmt"
	"math"
	"time"
)

// The plot's frame, within its picture.
const left, right, top, bottom = 56, 800, 12, 280

// roofline plots speed against operations for each byte, both by their logarithms.
type roofline struct {
	Roof, Peak, Bandwidth string
	PeakY                 int
	Across, Up            []tick
	Points                []point
}

type tick struct {
	At    int
	Label string
}

type point struct {
	*kind
	X, Y, Radius int
}

// axis maps powers of ten, from one up to another, to a range of the picture.
type axis struct{ least, most, from, to float64 }

func (a axis) at(x float64) int {
	share := (math.Log10(max(x, math.SmallestNonzeroFloat64)) - a.least) / (a.most - a.least)
	return int(a.from + min(max(share, 0), 1)*(a.to-a.from))
}

func (a axis) ticks() (ticks []tick) {
	for power := math.Ceil(a.least); power <= a.most; power++ {
		ticks = append(ticks, tick{a.at(math.Pow(10, power)), figures(math.Pow(10, power))})
	}
	return ticks
}

func plot(v *view) roofline {
	peak, bandwidth := v.Operations/1e9, v.Bytes/1e9
	ceiling := math.Log10(peak) + 0.8 // narrow types go above the roof
	across, up := axis{-2, 3.5, left, right}, axis{ceiling - 4.5, ceiling, bottom, top}
	start := max(math.Pow(10, across.least), math.Pow(10, up.least)/bandwidth)
	r := roofline{Peak: figures(peak), Bandwidth: figures(bandwidth), PeakY: up.at(peak), Across: across.ticks(), Up: up.ticks(),
		Roof: fmt.Sprintf("M%d %dL%d %dH%d", across.at(start), up.at(start*bandwidth), across.at(peak/bandwidth), up.at(peak), right)}
	for _, k := range v.Kinds {
		operations := float64(k.Operations)
		r.Points = append(r.Points, point{k, across.at(operations / float64(max(k.Bytes, 1))), up.at(operations / float64(max(k.Each(), 1))), 4 + int(1.2*math.Sqrt(k.Share))})
	}
	return r
}

// Each returns the mean time of the kind's kernels.
func (k *kind) Each() time.Duration { return k.Total / time.Duration(k.Count) }
