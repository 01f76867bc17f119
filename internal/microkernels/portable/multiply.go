package portable

import (
	"math"
	"unsafe"

	"github.com/kiln/kiln/layouts"
)

// This file runs a depth loop, a few sums at a time so that they stay in the CPU's registers.
// Each sum takes its products in the loop's own order.

// A factor is a float, or the bits of a bf16.
type factor interface{ float | uint16 }

// multipliers is by the types of the left and right factors in memory.
var multipliers = map[[2]layouts.DType]func(strips []*strip, scratch unsafe.Pointer, buffers []unsafe.Pointer, depth int){
	{layouts.Float32, layouts.Float32}:   multiplyStrips[float32, float32, float32],
	{layouts.Float32, layouts.BFloat16}:  multiplyStrips[float32, float32, uint16],
	{layouts.BFloat16, layouts.Float32}:  multiplyStrips[float32, uint16, float32],
	{layouts.BFloat16, layouts.BFloat16}: multiplyStrips[float32, uint16, uint16],
	{layouts.Float64, layouts.Float64}:   multiplyStrips[float64, float64, float64],
}

func multiplyStrips[T float, Left, Right factor](strips []*strip, scratch unsafe.Pointer, buffers []unsafe.Pointer, depth int) {
	const block = 64 // of depths, which all sums take in turn while its factors stay in L1
	for k, n := 0, 0; k < depth; k += n {
		n = max(min(block, depth-k)&^1, 1)
		for _, s := range strips {
			left := func(row int) cursor[T, Left] { return walk[T, Left](s.lefts[row], scratch, buffers, k, n) }
			sums := func(row int) []T { return lanes[T](scratch, s.sums[row])[:s.columns] }
			right, row := walk[T, Right](s.right, scratch, buffers, k, n), 0
			for ; row+3 <= len(s.sums) && (s.columns|n)%2 == 0; row += 3 {
				threeRows(sums(row), sums(row+1), sums(row+2), left(row), left(row+1), left(row+2), right, n)
			}
			for ; row < len(s.sums); row++ {
				oneRow(sums(row), left(row), right, n)
			}
		}
	}
}

// A cursor is a factor at some depth, and the elements from there to the next.
type cursor[T float, E factor] struct {
	first  unsafe.Pointer
	stride int
}

// walk checks that so many depths from k are inside the stream's buffer, and returns the first.
func walk[T float, E factor](s stream, scratch unsafe.Pointer, buffers []unsafe.Pointer, k, depths int) cursor[T, E] {
	s.address(scratch, buffers, int64(k+depths-1)*int64(s.stride), int(s.Count))
	return cursor[T, E]{s.address(scratch, buffers, int64(k)*int64(s.stride), int(s.Count)), s.stride}
}

// at returns the element that lies i beyond the first.
func (c cursor[T, E]) at(i int) T {
	x := *(*E)(unsafe.Add(c.first, i*int(unsafe.Sizeof(E(0)))))
	if unsafe.Sizeof(x) == 2 {
		return T(math.Float32frombits(uint32(x) << 16))
	}
	return T(x)
}

// threeRows takes even numbers of columns and depths, and has six sums at a time.
// Go's compiler holds all of a trip's last products before it
// adds any, so more would not fit amd64's registers.
func threeRows[T float, Left, Right factor](p, q, r []T, x, y, z cursor[T, Left], right cursor[T, Right], depths int) {
	q, r = q[:len(p)], r[:len(p)]
	for c := 0; c+1 < len(p); c += 2 {
		p0, p1, q0, q1, r0, r1 := p[c], p[c+1], q[c], q[c+1], r[c], r[c+1]
		for i, j, k := 0, c, depths; k > 0; k -= 2 {
			u, v := right.at(j), right.at(j+1)
			p0, p1, q0, q1, r0, r1 = p0+x.at(i)*u, p1+x.at(i)*v, q0+y.at(i)*u, q1+y.at(i)*v, r0+z.at(i)*u, r1+z.at(i)*v
			i, j = i+x.stride, j+right.stride
			u, v = right.at(j), right.at(j+1)
			p0, p1, q0, q1, r0, r1 = p0+x.at(i)*u, p1+x.at(i)*v, q0+y.at(i)*u, q1+y.at(i)*v, r0+z.at(i)*u, r1+z.at(i)*v
			i, j = i+x.stride, j+right.stride
		}
		p[c], p[c+1], q[c], q[c+1], r[c], r[c+1] = p0, p1, q0, q1, r0, r1
	}
}

func oneRow[T float, Left, Right factor](sums []T, left cursor[T, Left], right cursor[T, Right], depths int) {
	c := 0
	for ; c+4 <= len(sums); c += 4 {
		s := (*[4]T)(sums[c:])
		s0, s1, s2, s3 := s[0], s[1], s[2], s[3]
		for i, j, k := 0, c, depths; k > 0; i, j, k = i+left.stride, j+right.stride, k-1 {
			a := left.at(i)
			s0, s1, s2, s3 = s0+a*right.at(j), s1+a*right.at(j+1), s2+a*right.at(j+2), s3+a*right.at(j+3)
		}
		s[0], s[1], s[2], s[3] = s0, s1, s2, s3
	}
	for ; c < len(sums); c++ {
		sum := sums[c]
		for k := range depths {
			sum += left.at(k*left.stride) * right.at(k*right.stride+c)
		}
		sums[c] = sum
	}
}
