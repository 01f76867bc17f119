package nn_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/kiln/kiln/graphcompiler/graph"
	"github.com/kiln/kiln/graphcompiler/nn"
	"github.com/kiln/kiln/layouts"
)

// window returns a small window, or now and then one whose steps are all a million times as long.
func (d dice) window(length, size int) nn.Window {
	w := nn.Window{Size: size, Stride: d.from(1, 3), Before: d.from(-1, 2), After: d.from(-1, 2), Dilation: d.from(1, 2), InputDilation: d.from(1, 2)}
	w.After = max(w.After, (size-1)*w.Dilation-(length-1)*w.InputDilation-w.Before)
	if d.IntN(5) == 0 {
		const far = 1 << 20
		return nn.Window{Size: size, Stride: w.Stride * far, Before: w.Before * far, After: w.After * far, Dilation: w.Dilation * far, InputDilation: w.InputDilation * far}
	}
	return w
}

// slid returns the dimensions of the places that some windows have, and of one window.
func slid(dims []int, windows []nn.Window) (places, sizes []int) {
	for a, w := range windows {
		count := 0
		for count*w.Stride+(w.Size-1)*w.Dilation < w.Before+max((dims[a]-1)*w.InputDilation+1, 0)+w.After {
			count++
		}
		places, sizes = append(places, count), append(sizes, w.Size)
	}
	return places, sizes
}

// under returns the point of the input under one point of a window, unless that is on padding or a gap.
func under(dims []int, windows []nn.Window, place, tap []int) (point []int, ok bool) {
	for a, w := range windows {
		position := place[a]*w.Stride + tap[a]*w.Dilation - w.Before
		if position < 0 || position%w.InputDilation != 0 || position/w.InputDilation >= dims[a] {
			return nil, false
		}
		point = append(point, position/w.InputDilation)
	}
	return point, true
}

func TestPooling(t *testing.T) {
	for seed, d := range seeds(60) {
		x := d.grid(d.list(d.from(0, 3), min(seed%10, 1), 6))
		sizes := d.list(len(x.dims), 1, 3)
		if seed%4 == 3 { // long windows, which overlap a lot
			x, sizes = d.grid([]int{2, d.from(300, 400)}), []int{1, d.from(60, 200)}
		}
		var windows []nn.Window
		for a, size := range sizes {
			windows = append(windows, d.window(x.dims[a], size))
		}
		if seed%4 == 1 { // as in a net, where the gradient needs no scatter
			for a := range windows {
				windows[a] = nn.Window{Size: sizes[a], Stride: d.from(1, 2), Before: d.from(-1, 2), After: d.from(1, 3), Dilation: 1, InputDilation: 1}
				windows[a].After = max(windows[a].After, sizes[a]-x.dims[a]-windows[a].Before)
			}
		}
		places, _ := slid(x.dims, windows)
		sums, maxima, source, routed := zeroGrid(places), zeroGrid(places), d.grid(places), zeroGrid(x.dims)
		for place := range points(places) {
			var best []int
			for tap := range points(sizes) {
				if at, ok := under(x.dims, windows, place, tap); ok {
					if *sums.at(place) += *x.at(at); best == nil || *x.at(at) > *x.at(best) {
						best = append([]int{}, at...)
					}
				}
			}
			if *maxima.at(place) = float32(-inf); best != nil {
				*maxima.at(place) = *x.at(best)
				*routed.at(best) += *source.at(place)
			}
		}
		name := fmt.Sprintf(" of %v by %+v", x.dims, windows)
		checkGrid(t, "sum"+name, func(x *node) *node { return nn.ReduceWindow(graph.OpAdd, x, windows) }, x, sums)
		checkGrid(t, "max"+name, func(x *node) *node { return nn.ReduceWindow(graph.OpMax, x, windows) }, x, maxima)
		checkGrid(t, "select"+name, func(x *node) *node {
			return nn.SelectAndScatter(graph.OpMax, x, source.constant(x.Graph()), windows)
		}, x, routed)
	}
}

func TestSelectAndScatterSpecialValues(t *testing.T) {
	pairs := []nn.Window{{Size: 2, Stride: 2, Before: 1}}
	check(t, "min", func(x *node) *node {
		return nn.SelectAndScatter(graph.OpMin, x, graph.Const(x.Graph(), []float64{1, 2, 3, 4}, 4), pairs)
	}, []float64{inf, -inf, nan, 0, math.Copysign(0, -1), 5, 4}, []int{7}, []float64{1, 0, 2, 3, 0, 0, 4})
}

// permuted returns the values at the axes that a list gives for them.
func permuted(axes []int, values ...int) []int {
	result := make([]int, len(axes))
	for i, a := range axes {
		result[a] = values[i]
	}
	return result
}

func TestConvolve(t *testing.T) {
	for seed, d := range seeds(90) {
		lengths := d.list(d.from(0, 3), 1, 5)
		rank, groups, batch, depth, filters := 2+len(lengths), d.from(1, 3), d.from(min(seed%20, 1), 2), d.from(1, 3), d.from(1, 3)
		if seed%4 == 1 { // enough to fill vectors, which picks another layout
			filters += 12
		}
		c := nn.Convolution{Input: d.Perm(rank), Kernel: d.Perm(rank), Output: d.Perm(rank), ChannelGroups: groups, BatchGroups: 1}
		if seed%3 == 0 {
			c.ChannelGroups, c.BatchGroups = 1, groups
		}
		for _, length := range lengths {
			c.Windows = append(c.Windows, d.window(length, d.from(1, 3)))
		}
		checkConvolve(t, d, c, lengths, batch, depth, filters)
	}
}

// These have too many windows to copy out at once, and bands that do not divide their axes.
func TestConvolveLargeWindows(t *testing.T) {
	for seed, d := range seeds(2) {
		order := [][]int{{0, 3, 1, 2}, {0, 1, 2, 3}}[seed]
		w := nn.Window{Size: 12, Stride: 1, Before: 5, After: 6, Dilation: 1, InputDilation: 1}
		c := nn.Convolution{Input: order, Kernel: d.Perm(4), Output: order, Windows: []nn.Window{w, w}, ChannelGroups: 2, BatchGroups: 1}
		checkConvolve(t, d, c, []int{61, 62}, 1, 2, 2)
	}
}

// checkConvolve takes the sizes of one group.
func checkConvolve(t *testing.T, d dice, c nn.Convolution, lengths []int, batch, depth, filters int) {
	t.Helper()
	places, sizes := slid(lengths, c.Windows)
	outputs := append([]int{batch, c.ChannelGroups * c.BatchGroups * filters}, places...)
	x := d.grid(permuted(c.Input, append([]int{batch * c.BatchGroups, depth * c.ChannelGroups}, lengths...)...))
	kernel := d.grid(permuted(c.Kernel, append([]int{outputs[1], depth}, sizes...)...))
	want, taps := zeroGrid(permuted(c.Output, outputs...)), slices.Collect(points(sizes))
	inputSteps, kernelSteps, outputSteps := layouts.RowMajor(x.dims).Strides, layouts.RowMajor(kernel.dims).Strides, layouts.RowMajor(want.dims).Strides
	for place := range points(places) {
		for _, tap := range taps {
			at, ok := under(lengths, c.Windows, place, tap)
			for i := 0; ok && i < batch*outputs[1]*depth; i++ {
				n, filter, channel := i/depth/outputs[1], i/depth%outputs[1], i%depth
				group := filter / filters
				from := offset(inputSteps, c.Input, group%c.BatchGroups*batch+n, group%c.ChannelGroups*depth+channel, at)
				weight := offset(kernelSteps, c.Kernel, filter, channel, tap)
				want.values[offset(outputSteps, c.Output, n, filter, place)] += x.values[from] * kernel.values[weight]
			}
		}
	}
	checkGrid(t, fmt.Sprintf("%v by %v with %+v", x.dims, kernel.dims, c), func(x *node) *node {
		return nn.Convolve(x, kernel.constant(x.Graph()), c)
	}, x, want)
}

// offset returns where an element lies, given its indices in the order that a convolution lists axes in.
func offset(steps, axes []int, first, second int, spatial []int) int {
	index := first*steps[axes[0]] + second*steps[axes[1]]
	for i, at := range spatial {
		index += at * steps[axes[2+i]]
	}
	return index
}

func TestLargeWindowsNeedLittleMemory(t *testing.T) {
	g := graph.New()
	tensor := func(dims ...int) *node { return g.Parameter("", layouts.NewShape(layouts.Float32, dims...)) }
	last, first := []int{0, 3, 1, 2}, []int{0, 1, 2, 3}
	same, long := []nn.Window{{Before: 15, After: 15}, {Before: 15, After: 15}}, []nn.Window{{Size: 1 << 16, Before: 1<<16 - 1}}
	for name, y := range map[string]*node{
		"channels last":  nn.Convolve(tensor(1, 128, 128, 8), tensor(8, 8, 31, 31), nn.Convolution{Input: last, Kernel: first, Output: last, Windows: same}),
		"channels first": nn.Convolve(tensor(1, 8, 128, 128), tensor(8, 8, 31, 31), nn.Convolution{Input: first, Kernel: first, Output: first, Windows: same}),
		"depthwise":      nn.Convolve(tensor(1, 8, 128, 128), tensor(8, 1, 31, 31), nn.Convolution{Input: first, Kernel: first, Output: first, Windows: same, ChannelGroups: 8}),
		"sum":            nn.ReduceWindow(graph.OpAdd, tensor(1<<17), long),
		"select":         nn.SelectAndScatter(graph.OpMax, tensor(1<<17), tensor(1<<17), long),
	} {
		if stats := statsOf(t, y); stats.ArenaBytes > 32*y.Shape.Bytes() {
			t.Errorf("%s, for %v, takes %+v", name, y.Shape, stats)
		}
	}
}

func TestConvolveKeepsAnInfinityToItsWindows(t *testing.T) {
	order, large := []int{0, 1, 2}, float32(inf)
	for filters := 1; filters <= 2; filters++ {
		check(t, "convolve", func(x *node) *node {
			ones := graph.Broadcast(graph.ScalarLike(x, 1), filters, 1, 2)
			return nn.Convolve(x, ones, nn.Convolution{Input: order, Kernel: order, Output: order, Windows: []nn.Window{{Before: 1}}})
		}, []float32{1, large, 2, 3}, []int{1, 1, 4}, slices.Repeat([]float32{1, large, large, 5}, filters))
	}
}
