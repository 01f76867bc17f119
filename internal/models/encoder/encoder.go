// Package encoder embeds sentences with a BERT-like ONNX model, on any backend of GoMLX.
package encoder

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/gomlx/gomlx/ml/model"
	"github.com/gomlx/onnx-gomlx/onnx"

	"github.com/kiln/kiln/internal/ints"
	"github.com/kiln/kiln/internal/models/source"
)

// MiniLM names an ONNX export of sentence-transformers/all-MiniLM-L6-v2.
const MiniLM = "Xenova/all-MiniLM-L6-v2"

// Encoder gives each text the mean of its tokens' states, scaled to length 1.
// Many goroutines may use it at once.
type Encoder struct {
	name      string
	tokenizer source.Tokenizer
	network   onnx.Model
	exec      *model.Exec
	positions int
}

// Load reads a model from a folder or the hub. file is the ONNX file in it, or
// empty for the usual one.
func Load(backend compute.Backend, name, file string) (e *Encoder, err error) {
	defer source.Blame(name, &err)
	files, err := source.Open(name)
	if err != nil {
		return nil, err
	}
	if file, err = File(files, file); err != nil {
		return nil, err
	}
	e = &Encoder{name: name}
	store := model.NewStore()
	if e.network, err = readNetwork(backend, file, store); err != nil {
		return nil, err
	}
	var config struct {
		Positions int `json:"max_position_embeddings"`
	}
	if err = files.ReadJSON("config.json", &config); err != nil {
		return nil, err
	}
	if e.tokenizer, err = files.Tokenizer(); err != nil {
		return nil, err
	}
	// RoBERTa's first two positions are not for tokens, which only the tokenizer's limit shows.
	e.positions = int(min(float64(cmp.Or(config.Positions, 512)), cmp.Or(e.tokenizer.Config().ModelMaxLength, math.Inf(1))))
	if e.exec, err = model.NewExec(backend, store, e.forward); err != nil {
		return nil, err
	}
	// The weights become constants, which kiln packs once for all shapes.
	e.exec.DonateStore().SetMaxCache(-1)
	// One graph then serves all shapes too, which spares the host building it again.
	if _, inputs := e.network.Inputs(); inputs[0].IsDynamic() && backend.Capabilities().DynamicShapes != compute.DynamicShapesNone {
		e.exec.WithDynamicAxes(inputs[0].AxisNames, inputs[0].AxisNames)
	}
	return e, nil
}

func (e *Encoder) forward(scope *model.Scope, ids, mask *graph.Node) *graph.Node {
	inputs := map[string]*graph.Node{"input_ids": ids, "attention_mask": mask}
	if names, _ := e.network.Inputs(); slices.Contains(names, "token_type_ids") {
		inputs["token_type_ids"] = graph.ZerosLike(ids)
	}
	states := e.network.CallGraph(scope, ids.Graph(), inputs)[0]
	if states.Rank() != 3 {
		panic(fmt.Errorf("its first output is %v, and not a state for each token", states.Shape()))
	}
	weights := graph.ExpandAxes(graph.ConvertDType(mask, dtypes.Float32), -1)
	return graph.L2Normalize(graph.ReduceSum(graph.Mul(graph.ConvertDType(states, dtypes.Float32), weights), 1), -1)
}

// Tokens returns a text's tokens. One that is too long keeps its start and its closing token.
func (e *Encoder) Tokens(text string) []int {
	// Each word is a token or more, and the tokenizer's time grows with the square of the text.
	words := strings.Fields(text)
	tokens := e.tokenizer.Encode(strings.Join(words[:min(len(words), e.positions)], " "))
	if len(tokens) > e.positions {
		tokens = slices.Delete(tokens, e.positions-1, len(tokens)-1)
	}
	return tokens
}

// Embed embeds any number of texts. It batches those of like length, so that little is padding.
func (e *Encoder) Embed(texts []string) ([][]float32, error) {
	const batchSize, step = 32, 8 // lengths are rounded up, so that there are few to compile
	tokens, order := make([][]int, len(texts)), ints.Below(len(texts))
	for i, text := range texts {
		tokens[i] = e.Tokens(text)
	}
	slices.SortStableFunc(order, func(i, j int) int { return len(tokens[i]) - len(tokens[j]) })
	vectors := make([][]float32, len(texts))
	for batch := range slices.Chunk(order, batchSize) {
		rows := ints.Pick(tokens, batch)
		embedded, err := e.EmbedTokens(rows, min(ints.RoundUp(len(rows[len(rows)-1]), step), e.positions))
		if err != nil {
			return nil, err
		}
		for i, at := range batch {
			vectors[at] = embedded[i]
		}
	}
	return vectors, nil
}

// EmbedTokens embeds one batch, padded to a length that no row exceeds.
func (e *Encoder) EmbedTokens(rows [][]int, length int) (vectors [][]float32, err error) {
	defer source.Blame(e.name, &err)
	ids, mask := make([]int64, len(rows)*length), make([]int64, len(rows)*length)
	for i, row := range rows {
		for j, token := range row {
			ids[i*length+j], mask[i*length+j] = int64(token), 1
		}
	}
	result, err := e.exec.Call1(tensors.FromFlatDataAndDimensions(ids, len(rows), length), tensors.FromFlatDataAndDimensions(mask, len(rows), length))
	if err != nil {
		return nil, err
	}
	return result.Value().([][]float32), result.FinalizeAll()
}
