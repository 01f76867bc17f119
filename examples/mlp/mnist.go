package main

import (
	"bufio"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
)

// maxElements bounds what one file can make the program hold in memory.
const maxElements = 1 << 30

// readMNIST reads the four files of MNIST, or of a data set in its format.
func readMNIST(dir string) (dataSet, error) {
	trainImages, trainLabels, err := readPair(dir, "train")
	if err != nil {
		return dataSet{}, err
	}
	testImages, testLabels, err := readPair(dir, "t10k")
	if err != nil {
		return dataSet{}, err
	}
	if a, b := trainImages.dims[1:], testImages.dims[1:]; !slices.Equal(a, b) {
		return dataSet{}, fmt.Errorf("%s has images of %d×%d, and %s of %d×%d", trainImages.path, a[0], a[1], testImages.path, b[0], b[1])
	}
	pixels := trainImages.dims[1] * trainImages.dims[2]
	classes := int(max(slices.Max(trainLabels.data), slices.Max(testLabels.data), 1)) + 1
	return newDataSet(examples{pixels, trainImages.data, trainLabels.data}, examples{pixels, testImages.data, testLabels.data}, classes), nil
}

func readPair(dir, part string) (images, labels array, err error) {
	if images, err = readArray(filepath.Join(dir, part+"-images"), 3); err != nil {
		return array{}, array{}, err
	}
	if labels, err = readArray(filepath.Join(dir, part+"-labels"), 1); err != nil {
		return array{}, array{}, err
	}
	if images.dims[0] != labels.dims[0] {
		err = fmt.Errorf("%s has %d images, and %s has %d labels", images.path, images.dims[0], labels.path, labels.dims[0])
	}
	return images, labels, err
}

// array is the contents of an IDX file of unsigned bytes.
type array struct {
	path string
	dims []int
	data []byte
}

// readArray reads the file whose name is stem with any of the usual endings.
func readArray(stem string, rank int) (array, error) {
	endings := []string{"-idx%d-ubyte", "-idx%d-ubyte.gz", ".idx%d-ubyte", ".idx%d-ubyte.gz"}
	for _, ending := range endings {
		a := array{path: stem + fmt.Sprintf(ending, rank)}
		file, err := os.Open(a.path)
		if errors.Is(err, os.ErrNotExist) {
			continue
		}
		if err != nil {
			return array{}, err
		}
		defer file.Close()
		if a.dims, a.data, err = decodeIDX(file, rank); err != nil {
			return array{}, fmt.Errorf("%s: %w", a.path, err)
		}
		return a, nil
	}
	return array{}, fmt.Errorf("%s-idx%d-ubyte: no such file, with or without .gz", stem, rank)
}

func decodeIDX(file io.Reader, rank int) (dims []int, data []byte, err error) {
	r, err := gunzipIfNeeded(bufio.NewReader(file))
	if err != nil {
		return nil, nil, fmt.Errorf("bad gzip header: %w", err)
	}
	header := make([]uint32, 1+rank)
	if err := binary.Read(r, binary.BigEndian, header); err != nil {
		return nil, nil, fmt.Errorf("cannot read the header: %w", err)
	}
	if want := 0x800 + uint32(rank); header[0] != want {
		return nil, nil, fmt.Errorf("not an IDX file of bytes with %d axes: it starts with %#08x, not %#08x", rank, header[0], want)
	}
	size := int64(1)
	for _, d := range header[1:] {
		if size *= int64(d); size == 0 || size > maxElements {
			return nil, nil, fmt.Errorf("the header gives dimensions %v, and from 1 to %d elements are allowed", header[1:], maxElements)
		}
		dims = append(dims, int(d))
	}
	// The buffer grows with the data that is really there, whatever the header says.
	data, err = io.ReadAll(io.LimitReader(r, size+1))
	switch got := int64(len(data)); {
	case err != nil:
		return nil, nil, fmt.Errorf("truncated or damaged after %d of %d bytes of data: %w", got, size, err)
	case got < size:
		return nil, nil, fmt.Errorf("truncated: dimensions %v take %d bytes, and it has %d", dims, size, got)
	case got > size:
		return nil, nil, fmt.Errorf("it has more than the %d bytes that dimensions %v take", size, dims)
	}
	return dims, data, nil
}

// gunzipIfNeeded goes by the contents, since browsers unpack files and keep their names.
func gunzipIfNeeded(r *bufio.Reader) (io.Reader, error) {
	if magic, _ := r.Peek(2); string(magic) == "\x1f\x8b" {
		return gzip.NewReader(r)
	}
	return r, nil
}
