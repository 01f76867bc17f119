package workload

import "fmt"

// Vision is what the pattern "vision" runs.
var Vision = []string{"conv:f32:8,56,64", "resnet:f32:1,224,18", "resnet:f32:16,224,18", "resnet:f32:1,224,50", "mobile:f32:1,56,24,144", "mobile:f32:8,28,64,384"}

// Margin returns the padding on each side of the images that v's window slides over.
func (v *Value) Margin() int { return (v.Side - 1) / 2 }

// slide adds an operation whose window slides over its first operand.
func (p *Program) slide(op Op, side, stride, channels int, args ...ID) ID {
	v, dims := Value{Op: op, Args: args, Side: side, Stride: stride, Groups: 1}, p.withWidth(args[0], channels)
	for a := 1; a <= 2; a++ {
		dims[a] = (dims[a]+2*v.Margin()-side)/stride + 1
	}
	v.Dims = dims
	return p.add(v)
}

func (p *Program) conv(x ID, side, stride, channels int) ID {
	return p.slide(Conv, side, stride, channels, x, p.weights(side, side, p.width(x), channels), p.vector(channels, 0))
}

func (p *Program) depthwise(x ID) ID {
	channels := p.width(x)
	y := p.slide(Conv, 3, 1, channels, x, p.weights(3, 3, 1, channels), p.vector(channels, 0))
	p.Values[y].Groups = channels
	return y
}

func (p *Program) maxPool(x ID, side int) ID { return p.slide(MaxPool, side, 2, p.width(x), x) }

// residual adds a block of ResNet, whose batch norms are folded into its convolutions.
func (p *Program) residual(x ID, channels, stride int, bottleneck bool) ID {
	var y ID
	if bottleneck {
		y = p.conv(p.apply(ReLU, p.conv(p.apply(ReLU, p.conv(x, 1, 1, channels)), 3, stride, channels)), 1, 1, 4*channels)
	} else {
		y = p.conv(p.apply(ReLU, p.conv(x, 3, stride, channels)), 3, 1, channels)
	}
	if p.width(y) != p.width(x) {
		x = p.conv(x, 1, stride, p.width(y))
	}
	return p.apply(ReLU, p.apply(Add, y, x))
}

func conv(p *Program, sizes []int) error {
	batch, side, channels := sizes[0], sizes[1], sizes[2]
	p.Output = p.residual(p.input(batch, side, side, channels), channels, 1, false)
	return nil
}

func resnet(p *Program, sizes []int) error {
	batch, side, layers := sizes[0], sizes[1], sizes[2]
	stages, ok := map[int][]int{10: {1, 1, 1, 1}, 18: {2, 2, 2, 2}, 34: {3, 4, 6, 3}, 50: {3, 4, 6, 3}}[layers]
	if !ok {
		return fmt.Errorf("a ResNet has 10, 18, 34 or 50 layers, not %d", layers)
	}
	x := p.maxPool(p.apply(ReLU, p.conv(p.input(batch, side, side, 3), 7, 2, 64)), 3)
	for stage, blocks := range stages {
		stride := min(stage+1, 2)
		for range blocks {
			x, stride = p.residual(x, 64<<stage, stride, layers == 50), 1
		}
	}
	p.Output = p.dense(p.shaped(MeanPool, []int{batch, p.width(x)}, x), 1000)
	return nil
}

// mobile is MobileNetV2's inverted residual block, with ReLU for its activation.
func mobile(p *Program, sizes []int) error {
	batch, side, channels, expanded := sizes[0], sizes[1], sizes[2], sizes[3]
	x := p.input(batch, side, side, channels)
	y := p.apply(ReLU, p.depthwise(p.apply(ReLU, p.conv(x, 1, 1, expanded))))
	p.Output = p.apply(Add, p.conv(y, 1, 1, channels), x)
	return nil
}
