package layouts

import (
	"errors"
	"fmt"
	"slices"
)

// BlockFormat describes numbers that are quantised in blocks, each of which
// holds its own scales. A number is its code × Scale + Offset.
type BlockFormat struct {
	Bytes         int       // of a block
	Codes         Integers  // one for each number
	Levels        []float32 // what the codes stand for, if not for themselves
	Scale, Offset Factor
}

// Factor is a float in a block, times an integer for each of so many equal runs of
// the block's numbers, if there are any. The zero Factor is absent.
type Factor struct {
	DType   DType
	At      int // the float's first byte; it is little-endian
	Runs    Integers
	Negated bool
}

// Integers is a list of small integers in a block, made of equal parts.
type Integers struct {
	Count int
	Parts [][]Field // the fields that make up each part's integers, lowest bits first
	Zero  int       // is subtracted from each
}

// Field holds Width bits of each of a list of integers. The first Run integers lie
// in consecutive bytes, the next Run in the bits above those, and so on, until
// the bytes are full and the list moves on to the next Run bytes.
type Field struct {
	At, Bit    int // where the first integer starts
	Width, Run int
	Signed     bool // only for whole bytes
}

// Extent returns how many runs of bytes so many integers take, and how many share a byte.
func (f Field) Extent(count int) (runs, perByte int) {
	perByte = max(min((8-f.Bit)/f.Width, count/f.Run), 1)
	return count / f.Run / perByte, perByte
}

// Check returns an error if the format does not describe a block of its size.
func (f *BlockFormat) Check() error {
	if n := len(f.Levels); f.Codes.Count < 1 || f.Levels != nil && (n == 0 || n&(n-1) != 0) {
		return errors.New("a block needs codes, and a count of levels that is a power of two")
	}
	err := f.Codes.check(f.Bytes)
	for _, factor := range []Factor{f.Scale, f.Offset} {
		switch runs := factor.Runs.Count; {
		case factor.DType == 0:
		case factor.DType.Wide() != Float32 || factor.At < 0 || factor.At > f.Bytes-factor.DType.Size():
			return fmt.Errorf("a block of %d bytes cannot have a factor of %v at byte %d", f.Bytes, factor.DType, factor.At)
		case runs < 0 || runs > 0 && f.Codes.Count%runs != 0:
			return fmt.Errorf("%d numbers do not make %d equal runs", f.Codes.Count, runs)
		case runs > 0:
			err = errors.Join(err, factor.Runs.check(f.Bytes))
		}
	}
	return err
}

func (list Integers) check(bytes int) error {
	if len(list.Parts) == 0 || list.Count%len(list.Parts) != 0 {
		return fmt.Errorf("%d integers do not make %d equal parts", list.Count, len(list.Parts))
	}
	count := list.Count / len(list.Parts)
	for _, fields := range list.Parts {
		if len(fields) == 0 || slices.ContainsFunc(fields, func(f Field) bool { return !f.fits(count, bytes) }) {
			return fmt.Errorf("fields %+v do not hold %d integers within %d bytes", fields, count, bytes)
		}
	}
	return nil
}

func (f Field) fits(count, bytes int) bool {
	if min(f.At, f.Bit) < 0 || min(f.Width, f.Run) < 1 || f.Width > 8-f.Bit || f.Signed && f.Width < 8 {
		return false
	}
	runs, perByte := f.Extent(count)
	return runs*perByte*f.Run == count && f.At <= bytes-runs*f.Run
}
