package ir

// Function is an elementary function.
type Function uint8

// The functions that a Call may name.
const (
	Exp Function = iota
	Logistic
	Tanh
)

// A Call notes that the instructions from Argument to Result compute a function.
// A target may ignore that, or compute it in a way of its own that is no less accurate.
type Call struct {
	Function         Function
	Argument, Result Value
}

// Call notes a Call, and returns its result.
func (b *Builder) Call(f Function, argument, result Value) Value {
	b.fn.Calls = append(b.fn.Calls, Call{f, argument, result})
	return result
}
