package llama

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/kiln/kiln/internal/models/source"
)

// config is config.json, as the transformers library writes it.
type config struct {
	Type         string   `json:"model_type"`
	Activation   string   `json:"hidden_act"`
	Layers       int      `json:"num_hidden_layers"`
	Width        int      `json:"hidden_size"`
	Intermediate int      `json:"intermediate_size"`
	Heads        int      `json:"num_attention_heads"`
	KeyHeads     int      `json:"num_key_value_heads"`
	HeadSize     int      `json:"head_dim"`
	Vocabulary   int      `json:"vocab_size"`
	Positions    int      `json:"max_position_embeddings"`
	Epsilon      float64  `json:"rms_norm_eps"`
	Tied         bool     `json:"tie_word_embeddings"`
	Stops        tokenSet `json:"eos_token_id"`

	// Version 5 has the last of these, in place of the other two.
	Theta   float64 `json:"rope_theta"`
	Scaling rope    `json:"rope_scaling"`
	Rope    rope    `json:"rope_parameters"`
}

type rope struct {
	Type      string  `json:"rope_type"`
	OldType   string  `json:"type"`
	Theta     float64 `json:"rope_theta"`
	Factor    float64 `json:"factor"`
	Low       float64 `json:"low_freq_factor"`
	High      float64 `json:"high_freq_factor"`
	Positions float64 `json:"original_max_position_embeddings"`
}

// tokenSet is written as a number or a list.
type tokenSet []int

func (s *tokenSet) UnmarshalJSON(text []byte) error {
	if json.Unmarshal(text, (*[]int)(s)) == nil {
		return nil
	}
	*s = make(tokenSet, 1)
	return json.Unmarshal(text, &(*s)[0])
}

func readConfig(files source.Model) (c config, err error) {
	if err := files.ReadJSON("config.json", &c); err != nil {
		return c, err
	}
	c.KeyHeads, c.HeadSize = cmp.Or(c.KeyHeads, c.Heads), cmp.Or(c.HeadSize, c.Width/max(c.Heads, 1))
	c.Rope = cmp.Or(c.Rope, c.Scaling)
	c.Rope.Type, c.Rope.Theta = cmp.Or(c.Rope.Type, c.Rope.OldType, "default"), cmp.Or(c.Rope.Theta, c.Theta, 10_000)
	switch {
	case c.Type != "llama":
		return c, fmt.Errorf("its architecture, %q, is not supported; only \"llama\" is", c.Type)
	case cmp.Or(c.Activation, "silu") != "silu":
		return c, fmt.Errorf("its activation, %q, is not supported; only \"silu\" is", c.Activation)
	case c.Rope.Type != "default" && c.Rope.Type != "llama3":
		return c, fmt.Errorf("its RoPE scaling, %q, is not supported; only \"llama3\" is", c.Rope.Type)
	case min(c.Layers, c.Width, c.Intermediate, c.Heads, c.KeyHeads, c.HeadSize, c.Vocabulary, c.Positions) < 1:
		return c, errors.New("config.json lacks a size, or has one below 1")
	}
	return c, nil
}

// frequencies returns the angle by which each pair of a head's features turns from one position to the next.
func (c config) frequencies() []float32 {
	all, r := make([]float32, c.HeadSize/2), c.Rope
	for i := range all {
		frequency := math.Pow(r.Theta, -float64(2*i)/float64(c.HeadSize))
		if r.Type == "llama3" { // pairs that turn few times in the first context are slowed down
			turns := r.Positions * frequency / (2 * math.Pi)
			kept := min(max((turns-r.Low)/(r.High-r.Low), 0), 1)
			frequency *= kept + (1-kept)/r.Factor
		}
		all[i] = float32(frequency)
	}
	return all
}
