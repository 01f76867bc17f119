package schedfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"
)

// Add appends a machine's entries to a file, which it makes if need be, and keeps all that is there.
// Writers take turns by a lock beside the file. Readers need none, as the file is replaced at once.
func Add(path, machine string, entries []Entry) (err error) {
	if linked, err := filepath.EvalSymlinks(path); err == nil {
		path = linked
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	lock := flock.New(path+".lock", flock.SetPermissions(0o644))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()

	mode := fs.FileMode(0o644)
	f, err := read(path)
	if errors.Is(err, fs.ErrNotExist) {
		f = &file{text: Header}
	} else if err != nil {
		return err
	} else if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	machine, more := spaced(machine), ""
	for _, e := range entries {
		if _, known := f.sections[machine][e.Group]; !known { // or another process was quicker
			more += e.String() + "\n"
		}
	}
	if more != "" && f.last != machine {
		more = "\nmachine " + machine + "\n" + more
	}
	if !strings.HasSuffix(f.text, "\n") {
		more = "\n" + more
	}
	if strings.Contains(f.text, "\r\n") {
		more = strings.ReplaceAll(more, "\n", "\r\n")
	}
	return atomicwriter.WriteFile(path, []byte(f.text+more), mode)
}
