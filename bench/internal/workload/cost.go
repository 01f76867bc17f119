package workload

// Class groups workloads that the same thing holds back.
type Class string

// The classes.
const (
	ComputeBound Class = "compute-bound"
	MemoryBound  Class = "memory-bound"
	Small        Class = "small"
	Irregular    Class = "irregular"
)

// Classes lists the classes in the order of a report.
var Classes = []Class{ComputeBound, MemoryBound, Small, Irregular}

// The thresholds are fixed, so that a workload has one class on every machine.
const (
	cachedBytes     = 16 << 20
	smallOperations = 50e6
	balance         = 4 // operations per byte
	bytesInWord     = 4 // so many products of 8 bits take the place of one in f32
)

// Cost is the least work in one call of the direct algorithm.
type Cost struct {
	Operations float64 // two for a multiply-add, and one per element of anything else; twice that in f64, and a quarter if quantised
	Traffic    float64 // bytes to or from main memory: 0 if all the data stays in cache
	Class      Class
}

// Cost counts the program's work.
func (p *Program) Cost() Cost {
	var c Cost
	bytes := func(v *Value) float64 { return float64(v.Size() * v.Type.format().size) }
	irregular, rate := false, 1.0
	if p.scheme != nil {
		rate = bytesInWord
	}
	for _, v := range p.Values {
		switch size := float64(v.Size()); v.Op {
		case Input, Weight, State:
			if v.derive == nil {
				c.Traffic += bytes(v)
			}
		case Gather: // of a few rows leaves the rest unread
			c.Traffic -= max(bytes(p.Values[v.Args[0]])-bytes(v), 0)
		case Sum, ArgMax:
			c.Operations += float64(p.Values[v.Args[0]].Size())
		case MatMul:
			c.Operations += 2 * size * float64(p.width(v.Args[0]))
		case Conv:
			c.Operations += 2 * size * float64(p.Values[v.Args[1]].Size()/p.width(v.ID))
		case ConvImageGrad:
			c.Operations += 2 * size * float64(v.Side*v.Side*p.width(v.Args[1]))
		case ConvFilterGrad:
			c.Operations += 2 * size * float64(p.Values[v.Args[1]].Size()/p.width(v.ID))
		case ScatterSum:
			c.Operations, irregular = c.Operations+float64(p.Values[v.Args[0]].Size()), true
		case Scalar, Reshape, Transpose, Slice, Pad, Concat, Dequantise, Decompress:
		default:
			if v.Plain == nil {
				c.Operations += size
			}
		}
	}
	for _, id := range p.Results() {
		c.Traffic += bytes(p.Values[id])
	}
	if c.Traffic <= cachedBytes {
		c.Traffic = 0
	}
	switch {
	case irregular:
		c.Class = Irregular
	case c.Operations/rate < balance*c.Traffic:
		c.Class = MemoryBound
	case c.Operations < smallOperations:
		c.Class = Small
	default:
		c.Class = ComputeBound
	}
	if p.Precision == F64 {
		rate = 0.5
	}
	c.Operations /= rate
	return c
}
