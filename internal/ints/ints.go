// Package ints has the arithmetic on sizes and axes that every layer needs.
package ints

import "slices"

// CeilDiv returns a ÷ b, rounded up.
func CeilDiv(a, b int) int { return (a + b - 1) / b }

// RoundUp returns the least multiple of b that is no less than a.
func RoundUp(a, b int) int { return CeilDiv(a, b) * b }

// GCD returns the greatest common divisor. That of a number and 0 is the number.
func GCD(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return max(a, -a)
}

// LCM returns the least common multiple of two positive numbers.
func LCM(a, b int) int { return a / GCD(a, b) * b }

// Below returns 0, 1, … up to n − 1.
func Below(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

// Others returns, in order, the numbers below n that are not among some.
func Others(n int, some ...int) []int {
	return slices.DeleteFunc(Below(n), func(i int) bool { return slices.Contains(some, i) })
}

// Pick returns the values at some indices, in their order.
func Pick[T any](values []T, indices []int) []T {
	picked := make([]T, len(indices))
	for i, at := range indices {
		picked[i] = values[at]
	}
	return picked
}

// With returns a copy of values with one of them replaced.
func With(values []int, index, value int) []int {
	values = slices.Clone(values)
	values[index] = value
	return values
}
