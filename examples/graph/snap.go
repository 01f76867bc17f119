package main

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readNetwork reads an edge list, which may be gzipped. Each line has two ids, and then maybe
// further columns, of which the first is a length if the list is weighted.
func readNetwork(file string, directed, weighted bool) (network, error) {
	f, err := os.Open(file)
	if err != nil {
		return network{}, err
	}
	defer func() { _ = f.Close() }()
	ends, lengths, err := readEdges(bufio.NewReader(f), weighted)
	if err != nil {
		return network{}, fmt.Errorf("%s: %w", file, err)
	}
	ids := slices.Compact(slices.Sorted(slices.Values(ends)))
	vertex := func(id int64) int32 {
		at, _ := slices.BinarySearch(ids, id)
		return int32(at)
	}
	links := make([]link, len(lengths))
	for i, length := range lengths {
		links[i] = link{vertex(ends[2*i]), vertex(ends[2*i+1]), length}
	}
	return newNetwork(ids, links, directed), nil
}

func readEdges(file *bufio.Reader, weighted bool) (ends []int64, lengths []float32, err error) {
	var text io.Reader = file
	if start, _ := file.Peek(2); string(start) == "\x1f\x8b" {
		if text, err = gzip.NewReader(file); err != nil {
			return nil, nil, err
		}
	}
	data, err := io.ReadAll(transform.NewReader(text, encoding.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, nil, err
	}
	number := 0
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))) {
		number++
		line, _, _ = strings.Cut(strings.TrimSpace(line), "#")
		fields := strings.FieldsFunc(line, func(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune(`,;"`, c) })
		if len(fields) == 0 || line[0] == '%' || len(ends) == 0 && !strings.ContainsAny(fields[0][:1], "+-0123456789") { // a comment or a heading
			continue
		}
		from, to, length, err := parseEdge(fields, weighted)
		if err != nil {
			return nil, nil, fmt.Errorf("line %d: %w", number, err)
		}
		ends, lengths = append(ends, from, to), append(lengths, length)
	}
	if len(ends) == 0 {
		err = errors.New("it has no edges")
	}
	return ends, lengths, err
}

func parseEdge(fields []string, weighted bool) (from, to int64, length float32, err error) {
	if len(fields) < 2 || weighted && len(fields) != 3 {
		return 0, 0, 0, fmt.Errorf("%q should be two ids, and with -weighted one length", fields)
	}
	for i, id := range []*int64{&from, &to} {
		if *id, err = strconv.ParseInt(fields[i], 10, 64); err != nil {
			return 0, 0, 0, fmt.Errorf("the id %q is not a whole number", fields[i])
		}
	}
	if !weighted {
		return from, to, 1, nil
	}
	x, err := strconv.ParseFloat(fields[2], 32)
	if err != nil || !(x >= 0) || math.IsInf(x, 1) {
		return 0, 0, 0, fmt.Errorf("the length %q is not a number from 0 up", fields[2])
	}
	return from, to, float32(x), nil
}

// write saves a weighted list.
func (n network) write(file string) error {
	text := []byte("# FromNodeId\tToNodeId\tLength\n")
	for _, l := range n.links {
		text = fmt.Appendf(text, "%d\t%d\t%v\n", n.ids[l.from], n.ids[l.to], l.length)
	}
	return os.WriteFile(file, text, 0o666)
}
