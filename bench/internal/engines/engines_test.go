package engines

import (
	"strings"
	"testing"
	"time"

	"github.com/kiln/kiln/bench/internal/workload"
)

var tiny = []string{
	"mlp:f32:3,5,18,2",
	"mlp:bf16:3,5,18,2",
	"gated:f32:1,16,24",
	"gated:f32:3,16,24",
	"mlp:int8:5,13,40,18,3",
	"gated:w8:2,32,64",
	"gated:w4:1,64,32",
	"gated:q8_0:1,32,64",
	"gated:q4_0:2,64,32",
	"attn:int8:2,3,9,8",
	"attn:f32:2,3,5,4",
	"encoder:f32:2,5,12,3,20",
	"chain:f32:5,19",
	"train:f32:6,5,18,7,2",
	"train:f64:6,5,7,2",
	"cnn:f64:2,8,1,3,4",
	"lstm:f64:2,2,3,4",
	"conv:f32:2,4,3",
	"mobile:f32:2,5,3,6",
	"gnn:f32:20,90,3",
	"kmeans:f32:50,3,4",
	"distances:f32:3,5,4",
	"nbody:f32:7",
	"regression:f64:9,4,2",
	"moe:f32:3,5,6,2",
	"routed:f32:3,5,6,4",
	"stencil:f32:4,19,2",
	"tabular:f32:3,2,7,4,6",
	"kan:f64:3,4,5,2",
}

// measure reports whether an engine gives the right result.
func measure(t *testing.T, engine Engine, spec string) (right bool, err error) {
	t.Helper()
	p := must(workload.Parse(spec))
	p.Generate()
	reference := must(p.Reference())
	result, err := Measure(engine, NewJob(p, time.Microsecond, ""), func(calls func() error) error { return calls() })
	if err != nil {
		return false, err
	}
	if result.Call <= 0 || result.First <= 0 {
		t.Errorf("the times are %v and %v", result.Call, result.First)
	}
	_, right = p.Check(result.Output, reference)
	return right, nil
}

func TestEngines(t *testing.T) {
	// For each workload that an engine cannot run, what its error must name.
	type gaps map[string]string
	inGorgonia := gaps{"mlp:bf16": "bf16", "gnn": "scatter_sum", "attn:f32": "transpose", "attn:int8": "quantise", "mlp:int8": "quantise",
		"gated:w": "decompress", "gated:q": "decompress", "encoder": "gelu", "mobile": "depthwise",
		"kmeans": "scatter_sum", "nbody": "hape", "moe": "transpose", "routed": "gather", "stencil": "slice", "tabular": "concat", "kan": "slice"}
	for name, c := range map[string]struct {
		engine Engine
		gaps   gaps
	}{
		"kiln":                {KilnGoMLX(Constants), nil},
		"kiln-params":         {KilnGoMLX(Parameters), nil},
		"backend":             {Backend(Constants), nil},
		"backend-params":      {Backend(Parameters), nil},
		"kiln-gorgonia":       {KilnGorgonia, inGorgonia},
		"kiln-gorgonia-stock": {KilnGorgoniaStock, inGorgonia},
		"tape":                {Tape, inGorgonia},
		"gomlx":               {GoMLX, nil},
	} {
		for _, spec := range tiny {
			t.Run(name+"/"+spec, func(t *testing.T) {
				right, err := measure(t, c.engine, spec)
				for prefix, cause := range c.gaps {
					if strings.HasPrefix(spec, prefix) {
						if err == nil || !strings.Contains(err.Error(), cause) {
							t.Errorf("got the error %v, want one that names %s", err, cause)
						}
						return
					}
				}
				if err != nil || !right {
					t.Errorf("right is %v, and the error is %v", right, err)
				}
			})
		}
	}
}

// An engine that misses a change of its input, or skips a training step, must not pass.
func TestCheckCatchesShortcuts(t *testing.T) {
	stale := func(job *Job) (*Session, error) {
		s := must(Tape(job))
		return &Session{call: func(_ []byte, read func([]byte)) error { return s.call(job.Heads[0], read) }}, nil
	}
	untrained := func(job *Job) (*Session, error) {
		job.Program.Updates = nil
		return Tape(job)
	}
	for spec, engine := range map[string]Engine{"mlp:f32:3,5,18,2": stale, "train:f32:6,5,18,7,2": untrained} {
		if right, err := measure(t, engine, spec); right || err != nil {
			t.Errorf("%s: right is %v, and the error is %v", spec, right, err)
		}
	}
}
