package main

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

// stream prints tokens as they come. A token's text may depend on the one before
// it, and may be only a part of a character, which then waits for the rest.
type stream struct {
	out    io.Writer
	decode func([]int) string
	tokens []int // the last that were printed, and those that wait
	shown  int
}

func (s *stream) add(token int) {
	s.tokens = append(s.tokens, token)
	text := s.waiting()
	if last, _ := utf8.DecodeLastRuneInString(text); last != utf8.RuneError {
		fmt.Fprint(s.out, text)
		s.tokens, s.shown = s.tokens[s.shown:], len(s.tokens)-s.shown
	}
}

func (s *stream) end() { fmt.Fprintln(s.out, s.waiting()) }

func (s *stream) waiting() string {
	return strings.TrimPrefix(s.decode(s.tokens), s.decode(s.tokens[:s.shown]))
}
