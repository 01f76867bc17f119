package layouts

import "fmt"

// Index is a type that sparse formats count in.
type Index interface{ int32 | int64 }

// CSR says where the entries of a sparse matrix are, in compressed sparse rows. Row r
// has those from Offsets[r] up to Offsets[r+1], in any order of columns. Entries
// in one place add up, and any after the last offset are spare room.
type CSR[I Index] struct {
	Rows, Columns          int
	Offsets, ColumnIndices []I
}

// COO says where the entries of a sparse matrix are, by their coordinates. They
// come in any order, and those in one place add up.
type COO[I Index] struct {
	Rows, Columns             int
	RowIndices, ColumnIndices []I
}

// Check returns an error for the first offset or index that is wrong.
func (m CSR[I]) Check() error {
	switch {
	case m.Rows < 0 || len(m.Offsets)-1 != m.Rows:
		return fmt.Errorf("%d rows take one more offset than that, not %d", m.Rows, len(m.Offsets))
	case m.Offsets[0] != 0:
		return fmt.Errorf("the first offset is %d, not 0", m.Offsets[0])
	}
	for r, end := range m.Offsets[1:] {
		if start := m.Offsets[r]; end < start || int64(end) > int64(len(m.ColumnIndices)) {
			return fmt.Errorf("row %d goes from offset %d to %d, among %d entries", r, start, end, len(m.ColumnIndices))
		}
	}
	return checkIndices("column", m.ColumnIndices[:m.Offsets[m.Rows]], m.Columns)
}

// Check returns an error for the first index that is wrong.
func (m COO[I]) Check() error {
	if len(m.RowIndices) != len(m.ColumnIndices) {
		return fmt.Errorf("there are %d row indices and %d column indices", len(m.RowIndices), len(m.ColumnIndices))
	}
	if err := checkIndices("row", m.RowIndices, m.Rows); err != nil {
		return err
	}
	return checkIndices("column", m.ColumnIndices, m.Columns)
}

func checkIndices[I Index](axis string, indices []I, count int) error {
	for entry, index := range indices {
		if index < 0 || int64(index) >= int64(count) {
			return fmt.Errorf("entry %d is in %s %d, and there are %d", entry, axis, index, count)
		}
	}
	return nil
}
