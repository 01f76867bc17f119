package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/kiln/kiln/backend"
	"github.com/kiln/kiln/bench/internal/process"
	"github.com/kiln/kiln/bench/internal/table"
	"github.com/kiln/kiln/internal/models/encoder"
	"github.com/kiln/kiln/internal/models/source"
)

// embedded is ONNX Runtime's answer.
type embedded struct {
	Seconds, Peak float64
	Vectors       [][]float32
}

func (b *bench) onnxRuntime(rows [][]int) (answer embedded, err error) {
	files, err := source.Open(b.encoder)
	if err != nil {
		return answer, err
	}
	file, err := encoder.File(files, b.onnx)
	if err == nil {
		b.ask("embed", map[string]any{"File": file, "Tokens": rows}, &answer)
	}
	return answer, err
}

// embed times warm calls.
func (b *bench) embed() error {
	options := []string{"", "math=int8"}
	models := make([]*encoder.Encoder, len(options))
	for i := range models {
		var err error
		if models[i], err = b.loadEncoder(options[i]); err != nil {
			return err
		}
	}
	t := table.Start(b.out, 8, 7, "tokens", "ONNX Runtime, ms", "kiln, ms", "speed", "cosine", "math=int8, ms", "speed", "cosine")
	for shape := range strings.SplitSeq(b.shapes, ",") {
		var batch, length int
		if _, err := fmt.Sscanf(shape, "%dx%d", &batch, &length); err != nil || min(batch, length) < 1 {
			return fmt.Errorf("bad shape %q; write it as 32x128", shape)
		}
		rows := make([][]int, batch)
		for i := range rows {
			rows[i] = someTokens(length, i)
		}
		peer, err := b.onnxRuntime(rows)
		if err != nil {
			return err
		}
		cells := []string{shape, figure("%.2f", 1e3*peer.Seconds)}
		for _, model := range models {
			var vectors [][]float32
			seconds, err := b.seconds(func() (err error) {
				vectors, err = model.EmbedTokens(rows, length)
				return err
			})
			if err != nil {
				return err
			}
			_, worst := cosines(peer.Vectors, vectors)
			cells = append(cells, figure("%.2f", 1e3*seconds), figure("%.2f×", peer.Seconds/seconds), figure("%.6f", worst))
		}
		t.Row(cells...)
	}
	return nil
}

// cosines returns the mean and the least over pairs of vectors of length 1, or NaN if none is wanted.
func cosines(want, got [][]float32) (mean, least float64) {
	if len(want) == 0 {
		return math.NaN(), math.NaN()
	}
	least = 1
	for i := range want {
		var cosine float64
		for j, x := range want[i] {
			cosine += float64(x) * float64(got[i][j])
		}
		mean, least = mean+cosine/float64(len(want)), min(least, cosine)
	}
	return mean, least
}

// serve measures the first answer, and then the first call at each of many lengths.
func (b *bench) serve() error {
	start := time.Now()
	model, err := b.loadEncoder(cmp.Or(os.Getenv(backend.OptionsVariable), "spill=on")) // as examples/embed does
	if err != nil {
		return err
	}
	loading := time.Since(start).Seconds()
	call := func(length int) float64 {
		start := time.Now()
		if err == nil {
			_, err = model.EmbedTokens([][]int{someTokens(length, 0)}, length)
		}
		return time.Since(start).Seconds()
	}
	first, peak, kept := call(16), float64(process.PeakMemory()), keptBytes()
	var extra []float64
	for length := 1; length <= b.lengths; length++ {
		if length != 16 {
			extra = append(extra, call(length)-call(length))
		}
	}
	keptAfter := keptBytes()
	runtime.KeepAlive(model)
	if err != nil {
		return err
	}
	peer, err := b.onnxRuntime([][]int{someTokens(16, 0)})
	if err != nil {
		return err
	}
	slices.Sort(extra)
	t := table.Start(b.out, 52, 7, "serving", "kiln", "ONNX Runtime")
	t.Row("loading, ms", figure("%.0f", 1e3*loading), "")
	t.Row("from there to the first answer, ms", figure("%.0f", 1e3*first), "")
	t.Row("peak memory by then, MB", figure("%.0f", peak/1e6), figure("%.0f", peer.Peak/1e6))
	t.Row("a new length, beyond a warm call: median, ms", figure("%.1f", 1e3*median(extra)), "")
	t.Row("the same, 95th percentile", figure("%.1f", 1e3*extra[len(extra)*95/100]), "")
	t.Row("memory kept after one length, MB", figure("%.0f", kept/1e6), "")
	t.Row(fmt.Sprintf("after %d lengths", b.lengths), figure("%.0f", keptAfter/1e6), "")
	return nil
}

func keptBytes() float64 {
	runtime.GC() // pools empty over two collections
	debug.FreeOSMemory()
	return float64(process.ResidentMemory())
}
