// Package ints has the arithmetic on sizes that every layer needs.
package ints

// CeilDiv returns a ÷ b, rounded up.
func CeilDiv(a, b int) int { return (a + b - 1) / b }

// GCD returns the greatest common divisor. That of a number and 0 is the number.
func GCD(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return max(a, -a)
}

// LCM returns the least common multiple of two positive numbers.
func LCM(a, b int) int { return a / GCD(a, b) * b }
