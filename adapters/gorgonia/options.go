package kiln

import (
	"errors"
	"fmt"
	"log"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/kiln/kiln/backend"
)

// WithOptions passes kiln's own options, such as "threads=2,isa=avx2", to
// NewMachine. backend.ParseOptions defines them.
func WithOptions(text string) gorgonia.VMOpt { return gorgonia.WithEngine(optionsCarrier{text: text}) }

// optionsCarrier lets WithOptions leave its text on a tape machine, which is
// the only thing that all options can be applied to.
type optionsCarrier struct {
	gorgonia.StandardEngine
	text string
}

// settings are what a list of options asks for.
type settings struct {
	backend            backend.Options
	eval               bool
	watchNaN, watchInf bool
	trace, accumulate  bool
	traced             gorgonia.Nodes // none means all
	accumulated        gorgonia.Nodes // likewise
	precompiled        *gorgonia.ExprGraph
	watchlist          watchlist
}

// bindsDual reports whether BindDualValues covers n.
func (s settings) bindsDual(n *gorgonia.Node) bool {
	return s.accumulate && (len(s.accumulated) == 0 || s.accumulated.Contains(n))
}

// The bits of a tape machine's runFlags.
const (
	flagWatchNaN = 1 << 2
	flagWatchInf = 1 << 3
	flagTrace    = 1 << 6
	flagBindDual = 1 << 7
	flagWatchAll = 1 << 8 // of its logFlags
)

// readOptions applies the options to a blank tape machine and sees what they did.
func readOptions(opts []gorgonia.VMOpt) (s settings, err error) {
	tape := blank(gorgonia.NewTapeMachine)
	var text string
	for i, opt := range opts {
		if err := apply(opt, tape); err != nil {
			return s, fmt.Errorf("kiln: option %d of %d is not one for a tape machine: %w", i+1, len(opts), err)
		}
		switch engine := tape.Engine.(type) {
		case optionsCarrier:
			text += engine.text + ","
		case nil, gorgonia.StandardEngine, tensor.StdEng:
		default:
			return s, fmt.Errorf("kiln: WithEngine(%T) is not supported: kiln does the computing itself", engine)
		}
		tape.Engine = nil
	}
	flags := field[uint16](tape, "runFlags")
	s = settings{
		eval:        field[bool](tape, "evalMode"),
		watchNaN:    flags&flagWatchNaN != 0,
		watchInf:    flags&flagWatchInf != 0,
		trace:       flags&flagTrace != 0,
		accumulate:  flags&flagBindDual != 0,
		traced:      field[gorgonia.Nodes](tape, "watchNodes"),
		accumulated: field[gorgonia.Nodes](tape, "bindNodesDV"),
	}
	if prog := tape.Prog(); prog != nil {
		s.precompiled = prog.Graph()
	}
	s.watchlist = watchlist{field[*log.Logger](tape, "logger"), field[string](tape, "valueFmt"),
		field[uint16](tape, "logFlags")&flagWatchAll != 0, s.traced, field[[]gorgonia.NodeID](tape, "watchNodeIDs")}
	if isSet(tape, "watchRegs") {
		return s, errors.New("kiln: WithWatchlist takes only nodes and their IDs: fused code has no registers to watch")
	}
	if !s.trace {
		s.traced = nil
	}
	s.backend, err = backend.ParseOptions(text)
	return s, err
}

// apply turns the panic of an option that is meant for another machine into an error.
func apply(opt gorgonia.VMOpt, tape gorgonia.VM) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	opt(tape)
	return nil
}
