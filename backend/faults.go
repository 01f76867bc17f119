package backend

import (
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/kiln/kiln/graphcompiler/graph"
)

// ErrInternal is wrapped by the errors that are kiln's own fault. Their text is a short dump, for a bug report.
var ErrInternal = errors.New("internal error")

const dumpedFrames, dumpedNodes = 10, 60

// catch, if deferred, turns a panic into an error that says where it came from.
func catch(err *error) {
	cause := recover()
	if cause == nil {
		return
	}
	var places strings.Builder
	counters := make([]uintptr, dumpedFrames)
	frames := runtime.CallersFrames(counters[:runtime.Callers(3, counters)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		fmt.Fprintf(&places, "\n\tat %s:%d", frame.Function[strings.LastIndex(frame.Function, "/")+1:], frame.Line)
	}
	*err = fmt.Errorf("%w: %v%s", ErrInternal, cause, &places)
}

// blame, if deferred, adds the start of the graph to an internal error, without its data.
// If the caller has broken the graph by writing to its nodes, it says that instead.
func blame(err *error, f graph.Function, opts Options) {
	if *err == nil {
		return
	}
	if broken := f.Graph.Verify(); broken != nil {
		*err = fmt.Errorf("kiln: the graph was changed after it was built: %w", broken)
	} else if live := f.Live(); errors.Is(*err, ErrInternal) {
		var text strings.Builder
		for _, n := range live[:min(len(live), dumpedNodes)] {
			fmt.Fprintln(&text, n)
		}
		*err = fmt.Errorf("%w\nplease report this, with %s/%s, %v and these first of %d nodes:\n%s", *err, runtime.GOOS, runtime.GOARCH, opts, len(live), &text)
	}
}
