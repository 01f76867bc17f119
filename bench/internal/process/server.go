package process

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
)

// Server is a process that does a job for each line of its input, and then prints a line.
type Server struct {
	cmd      *exec.Cmd
	requests io.WriteCloser
	answers  *bufio.Reader
	noise    bytes.Buffer
}

// Start starts a server.
func Start(cmd *exec.Cmd) (*Server, error) {
	requests, inErr := cmd.StdinPipe()
	answers, outErr := cmd.StdoutPipe()
	s := &Server{cmd: cmd, requests: requests, answers: bufio.NewReader(answers)}
	cmd.Stderr = &s.noise
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return nil, err
	}
	return s, nil
}

// Ask waits for a job to be done. After an error, the server has stopped.
func (s *Server) Ask(request string) error {
	_, err := fmt.Fprintln(s.requests, request)
	if err == nil {
		_, err = s.answers.ReadString('\n')
	}
	if err != nil {
		s.Stop()
		return fmt.Errorf("%s: %v: %s", filepath.Base(s.cmd.Path), s.cmd.ProcessState, &s.noise)
	}
	return nil
}

// Stop ends the server's input, and waits for it to exit.
func (s *Server) Stop() {
	_ = s.requests.Close()
	_ = s.cmd.Wait()
}
