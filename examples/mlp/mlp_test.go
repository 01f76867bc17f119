package main

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
)

func TestEveryEngineLearnsTheSame(t *testing.T) {
	data := makeUpData()
	var first float64
	for i, e := range engines {
		r, err := measure(e, data, config{epochs: 2}, io.Discard)
		if err != nil {
			t.Fatalf("%s on %s: %v", e.host, e.name, err)
		}
		if i == 0 {
			first = r.accuracy
		}
		if r.accuracy < 0.7 || math.Abs(r.accuracy-first) > 0.01 {
			t.Errorf("%s on %s: accuracy %v, and the first engine's was %v", e.host, e.name, r.accuracy, first)
		}
	}
}

func TestTheHostsConvolveAlike(t *testing.T) {
	data := makeUpData()
	var accuracies []float64
	for _, e := range []engine{gomlxEngines[0], gorgoniaEngines[0]} {
		r, err := measure(e, data, config{epochs: 3, convolve: true}, io.Discard)
		if err != nil {
			t.Fatalf("%s: %v", e.host, err)
		}
		accuracies = append(accuracies, r.accuracy)
	}
	if accuracies[0] < 0.7 || math.Abs(accuracies[0]-accuracies[1]) > 0.03 {
		t.Errorf("the accuracies are %v", accuracies)
	}
	if err := run(config{host: "both", data: folder(t, "", nil), epochs: 1, convolve: true}, io.Discard, io.Discard); err == nil || !strings.Contains(err.Error(), "square") {
		t.Errorf("got %v, want an error about square images", err)
	}
}

func TestBadFlags(t *testing.T) {
	for want, c := range map[string]config{"-host": {host: "xla", epochs: 1}, "-epochs": {host: "both"}} {
		if err := run(c, io.Discard, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want an error about %s", c, err, want)
		}
	}
}

func idx(data string, dims ...uint32) []byte {
	file := binary.BigEndian.AppendUint32(nil, 0x800+uint32(len(dims)))
	for _, d := range dims {
		file = binary.BigEndian.AppendUint32(file, d)
	}
	return append(file, data...)
}

func gzipped(data []byte) []byte {
	var file bytes.Buffer
	w := gzip.NewWriter(&file)
	_, _ = w.Write(data)
	w.Close()
	return file.Bytes()
}

const (
	trainImages = "train-images-idx3-ubyte"
	trainLabels = "train-labels-idx1-ubyte.gz"
	testImages  = "t10k-images.idx3-ubyte"
	testLabels  = "t10k-labels.idx1-ubyte.gz"
)

// folder writes a tiny data set in which one file is replaced, or left out for nil.
func folder(t *testing.T, replaced string, contents []byte) string {
	files := map[string][]byte{
		trainImages: idx("abcdef", 3, 1, 2),
		trainLabels: gzipped(idx("\x00\x01\x02", 3)),
		testImages:  gzipped(idx("gh", 1, 1, 2)),
		testLabels:  idx("\x03", 1),
	}
	files[replaced] = contents
	dir := t.TempDir()
	for name, contents := range files {
		if contents == nil {
			continue
		}
		if err := os.WriteFile(filepath.Join(dir, name), contents, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestDataSmallerThanABatch(t *testing.T) {
	dir := folder(t, "", nil)
	want := dataSet{examples{2, []byte("abcdef"), []byte{0, 1, 2}}, examples{2, []byte("gh"), []byte{3}}, 4, []float32{'c', 'd'}}
	if got, err := readMNIST(dir); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v, %v, want %v", got, err, want)
	}
	var out strings.Builder
	if err := run(config{host: "gorgonia", data: dir, epochs: 1, compare: true}, &out, io.Discard); err != nil {
		t.Fatal(err)
	}
	if got := out.String(); !strings.Contains(got, "kiln") || !strings.Contains(got, "tape machine") || strings.Contains(got, "gomlx") {
		t.Errorf("the table should have Gorgonia's two engines:\n%s", got)
	}
}

func TestBadFiles(t *testing.T) {
	labels := gzipped(idx("\x00\x01\x02", 3))
	for _, c := range []struct {
		file     string
		contents []byte
		want     string
	}{
		{trainImages, nil, "no such file"},
		{trainImages, []byte{}, "header"},
		{trainImages, idx("abcde", 3, 1, 2), "truncated"},
		{trainImages, idx("abcdefg", 3, 1, 2), "more than"},
		{trainImages, idx("abcdef", 1000, 1000, 1000), "truncated"},
		{trainImages, idx("abcdef", 1<<30, math.MaxUint32, math.MaxUint32), "elements"},
		{trainImages, idx("", 0, 1, 2), "elements"},
		{trainImages, []byte("<html>not found</html>"), "not an IDX file"},
		{trainLabels, labels[:len(labels)-4], "truncated"},
		{trainLabels, labels[:4], "gzip"},
		{trainLabels, idx("\x00\x01", 2), "2 labels"},
		{testImages, idx("gh", 1, 2, 1), "2×1"},
	} {
		dir := folder(t, c.file, c.contents)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := readMNIST(dir)
		runtime.ReadMemStats(&after)
		if err == nil || !strings.Contains(err.Error(), c.file) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want an error with %q and %q", err, c.file, c.want)
		}
		if used := after.TotalAlloc - before.TotalAlloc; used > 10<<20 {
			t.Errorf("%v: allocated %d bytes on the way", err, used)
		}
	}
}
