package tile

import "github.com/kiln/kiln/internal/ints"

// Panels is the blocked layout in which a matrix product streams its right
// operand: the columns are cut into panels of Width, each of them row-major, and
// the last is padded with zeros.
type Panels struct{ Rows, Columns, Width int }

// Count returns the number of panels.
func (p Panels) Count() int { return ints.CeilDiv(p.Columns, p.Width) }

// Stride returns the elements in one panel.
func (p Panels) Stride() int { return p.Rows * p.Width }

// Size returns the elements in all panels, padding included.
func (p Panels) Size() int { return p.Count() * p.Stride() }

// At returns where an element of the matrix lies.
func (p Panels) At(row, column int) int {
	return column/p.Width*p.Stride() + row*p.Width + column%p.Width
}
