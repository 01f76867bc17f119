package kiln

import (
	"errors"
	"fmt"
	"log"
	"maps"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/kiln/kiln/backend"
)

// WithOptions passes kiln's own options, such as "threads=2,isa=avx2", to
// NewMachine. backend.ParseOptions defines them.
func WithOptions(text string) gorgonia.VMOpt { return gorgonia.WithEngine(optionsCarrier{text: text}) }

// Frozen promises that the values of these inputs and tensor constants are never
// changed in place, so that they are packed once for all runs and machines. To
// change one, bind another tensor to it. No other node is then frozen, whatever
// the option "frozen" says.
func Frozen(weights ...*gorgonia.Node) gorgonia.VMOpt {
	return gorgonia.WithEngine(optionsCarrier{frozen: setOf(weights)})
}

// optionsCarrier lets kiln's options leave their mark on a tape machine, which is
// the only thing that all options can be applied to.
type optionsCarrier struct {
	gorgonia.StandardEngine
	text   string
	frozen nodeSet
}

// settings are what a list of options asks for.
type settings struct {
	backend                backend.Options
	frozen                 nodeSet // the nodes that the user has promised not to change
	automatic, manualSeeds bool    // differentiate as the lisp machine does; from the roots' own gradients
	eval                   bool
	watchNaN, watchInf     bool
	trace, accumulate      bool
	traced                 gorgonia.Nodes // none means all
	accumulated            gorgonia.Nodes // likewise
	precompiled            *gorgonia.ExprGraph
	watchlist              watchlist
}

// bindsDual reports whether BindDualValues covers n.
func (s settings) bindsDual(n *gorgonia.Node) bool {
	return s.accumulate && (len(s.accumulated) == 0 || s.accumulated.Contains(n))
}

// The bits of a tape machine's runFlags.
const (
	flagBackward = 1 << 1 // of a lisp machine
	flagManual   = 1 << 7 // likewise
	flagWatchNaN = 1 << 2
	flagWatchInf = 1 << 3
	flagTrace    = 1 << 6
	flagBindDual = 1 << 7
	flagWatchAll = 1 << 8 // of its logFlags
)

// readOptions applies the options to a blank tape machine, and to a blank lisp
// machine if that is what is replaced, and sees what they did.
func readOptions(opts []gorgonia.VMOpt, forLisp bool) (s settings, err error) {
	tape, lisp := blank(gorgonia.NewTapeMachine), blank(gorgonia.NewLispMachine)
	lispFlags := address[uint16](lisp, "runFlags")
	*lispFlags = flagBackward
	var text string
	var frozen nodeSet
	for i, opt := range opts {
		suitsLisp := forLisp && apply(opt, lisp) == nil
		if err := apply(opt, tape); err != nil && !suitsLisp {
			return s, fmt.Errorf("kiln: option %d of %d is not one for this kind of machine: %w", i+1, len(opts), err)
		}
		switch engine := tape.Engine.(type) {
		case optionsCarrier:
			text += engine.text + ","
			if engine.frozen != nil {
				previous := frozen
				frozen = maps.Clone(engine.frozen)
				maps.Copy(frozen, previous)
			}
		case nil, gorgonia.StandardEngine, tensor.StdEng:
		default:
			return s, fmt.Errorf("kiln: WithEngine(%T) is not supported: kiln does the computing itself", engine)
		}
		tape.Engine = nil
	}
	flags := field[uint16](tape, "runFlags")
	s = settings{
		frozen:      frozen,
		automatic:   forLisp && *lispFlags&flagBackward != 0,
		manualSeeds: *lispFlags&flagManual != 0,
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
	s.accumulate = s.accumulate || s.automatic
	if s.backend, err = backend.ParseOptions(text); err == nil {
		s.backend, err = s.backend.Resolve()
	}
	return s, err
}

// apply turns the panic of an option that is meant for another machine into an error.
func apply(opt gorgonia.VMOpt, machine gorgonia.VM) (err error) {
	defer catchPanic(&err)
	opt(machine)
	return nil
}

func catchPanic(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
}
