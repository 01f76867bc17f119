package source

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dlclark/regexp2"
	"github.com/gomlx/go-huggingface/tokenizers/api"
	"github.com/gomlx/go-huggingface/tokenizers/hftokenizer"
)

// Tokenizer turns text into tokens and back.
type Tokenizer interface {
	Encode(text string) []int
	Decode(tokens []int) string
	Config() *api.Config
}

// Tokenizer loads the model's tokenizer.
func (m Model) Tokenizer() (Tokenizer, error) {
	var config api.Config
	var description hftokenizer.TokenizerJSON
	if err := m.ReadJSON("tokenizer_config.json", &config); err != nil {
		return nil, err
	}
	if err := m.ReadJSON("tokenizer.json", &description); err != nil {
		return nil, err
	}
	cuts, err := byteLevelCuts(description.PreTokenizer)
	if cuts != nil {
		description.PreTokenizer = nil // which cuts at spaces
	}
	var library *hftokenizer.Tokenizer
	if err == nil {
		library, err = hftokenizer.NewFromStruct(&config, &description)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading tokenizer.json: %w", err)
	case cuts == nil:
		return library, nil
	}
	added := []string{"(?!)"} // which matches nothing
	for _, token := range description.AddedTokens {
		added = append(added, regexp2.Escape(token.Content))
	}
	slices.SortFunc(added, func(a, b string) int { return len(b) - len(a) })
	return byteLevel{library, regexp2.MustCompile(strings.Join(added, "|"), regexp2.None), cuts}, nil
}

// byteLevel is a byte-level BPE that finds its own words, and leaves the merges to
// go-huggingface. That library's words are wrong for these: it lacks the Digits step, and
// the look-ahead in the patterns, so it loses SmolLM2's spaces.
type byteLevel struct {
	Tokenizer
	added *regexp2.Regexp
	cuts  []*regexp2.Regexp
}

// gpt2Words is the pattern that a ByteLevel step implies.
const gpt2Words = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`

// byteLevelCuts returns the patterns that cut a text into words, one after another.
// It returns none for other kinds of tokenizer.
func byteLevelCuts(p *hftokenizer.PreTokenizer) (cuts []*regexp2.Regexp, err error) {
	if p == nil {
		return nil, nil
	}
	steps := p.PreTokenizers
	if p.Type != "Sequence" {
		steps = []hftokenizer.PreTokenizer{*p}
	}
	if len(steps) == 0 || steps[len(steps)-1].Type != "ByteLevel" {
		return nil, nil
	}
	for i, step := range steps {
		var pattern string
		switch {
		case step.Type == "Digits":
			pattern = `\p{N}`
		case step.Type == "Split" && step.Behavior == "Isolated" && step.Pattern.Regex != "":
			pattern = step.Pattern.Regex
		case step.Type != "ByteLevel" || step.AddPrefixSpace:
			return nil, fmt.Errorf("the settings of its pre-tokenizer %q are not supported", step.Type)
		case i > 0 && steps[i-1].Type == "Split": // which takes the place of its own pattern
			continue
		default:
			pattern = gpt2Words
		}
		cut, err := regexp2.Compile(pattern, regexp2.None)
		if err != nil {
			return nil, err
		}
		cuts = append(cuts, cut)
	}
	return cuts, nil
}

func (t byteLevel) Encode(text string) []int {
	var words strings.Builder
	split(t.added, text, func(part string, added bool) {
		if added {
			words.WriteString(part)
		} else {
			writeWords(&words, part, t.cuts)
		}
	})
	return t.Tokenizer.Encode(words.String())
}

// writeWords writes each word with a letter for each byte, and a space after it.
func writeWords(out *strings.Builder, text string, cuts []*regexp2.Regexp) {
	if len(cuts) > 0 {
		split(cuts[0], text, func(part string, _ bool) { writeWords(out, part, cuts[1:]) })
		return
	}
	for _, b := range []byte(text) {
		out.WriteRune(letter(b))
	}
	out.WriteByte(' ')
}

// letter numbers, from U+0100 on, the bytes that are blank in Latin-1. The others stand for themselves.
func letter(b byte) rune {
	switch r := rune(b); {
	case r <= ' ':
		return 0x100 + r
	case 0x7f <= r && r <= 0xa0:
		return 0x121 + r - 0x7f
	case r == 0xad:
		return 0x143
	default:
		return r
	}
}

// split visits a pattern's matches, and the text between them.
func split(pattern *regexp2.Regexp, text string, visit func(part string, matched bool)) {
	runes, done := []rune(text), 0
	// Matching fails only at a timeout, and none is set.
	for m, _ := pattern.FindRunesMatch(runes); m != nil; m, _ = pattern.FindNextMatch(m) {
		visit(string(runes[done:m.Index]), false)
		visit(m.String(), true)
		done = m.Index + m.Length
	}
	visit(string(runes[done:]), false)
}
