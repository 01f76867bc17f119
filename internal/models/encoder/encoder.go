// Package encoder embeds sentences with a BERT-like ONNX model, on any backend of GoMLX.
package encoder

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/gomlx/gomlx/ml/model"
	"github.com/gomlx/onnx-gomlx/onnx"
	"github.com/gomlx/onnx-gomlx/onnx/parser"

	"github.com/kiln/kiln/internal/models/source"
)

// MiniLM names an ONNX export of sentence-transformers/all-MiniLM-L6-v2.
const MiniLM = "Xenova/all-MiniLM-L6-v2"

// Encoder gives each text the mean of its tokens' states, scaled to length 1.
// Many goroutines may use it at once.
type Encoder struct {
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
	e = &Encoder{}
	store := model.NewStore()
	if e.network, err = readNetwork(files, file, store); err != nil {
		return nil, err
	}
	var config struct {
		Positions int `json:"max_position_embeddings"`
	}
	if err = files.ReadJSON("config.json", &config); err != nil {
		return nil, err
	}
	e.positions = config.Positions
	if e.tokenizer, err = files.Tokenizer(); err != nil {
		return nil, err
	}
	if e.exec, err = model.NewExec(backend, store, e.forward); err != nil {
		return nil, err
	}
	// The weights become constants, which kiln packs once for all shapes.
	e.exec.DonateStore().WithDynamicAxes([]string{"batch_size", "sequence_length"}, []string{"batch_size", "sequence_length"})
	return e, nil
}

func readNetwork(files source.Model, file string, store *model.Store) (onnx.Model, error) {
	if file == "" {
		usual := []string{"onnx/model.onnx", "model.onnx"}
		i := slices.IndexFunc(usual, files.HasFile)
		if i < 0 {
			return nil, errors.New("it has neither onnx/model.onnx nor model.onnx")
		}
		file = usual[i]
	}
	path, err := files.DownloadFile(file)
	if err != nil {
		return nil, err
	}
	network, err := parser.ParseFile(path)
	if err == nil {
		err = network.VariablesToScope(store.RootScope())
	}
	if err != nil {
		return nil, fmt.Errorf("%s is cut short, or is not ONNX: %w", file, err)
	}
	return network, nil
}

func (e *Encoder) forward(scope *model.Scope, ids, mask *graph.Node) *graph.Node {
	inputs := map[string]*graph.Node{"input_ids": ids, "attention_mask": mask, "token_type_ids": graph.ZerosLike(ids)}
	states := e.network.CallGraph(scope, ids.Graph(), inputs)[0]
	weights := graph.ExpandAxes(graph.ConvertDType(mask, states.DType()), -1)
	return graph.L2Normalize(graph.ReduceSum(graph.Mul(states, weights), 1), -1)
}

// Tokens returns a text's tokens. One that is too long keeps its start and its closing token.
func (e *Encoder) Tokens(text string) []int {
	tokens := e.tokenizer.Encode(text)
	if len(tokens) > e.positions {
		tokens = slices.Delete(tokens, e.positions-1, len(tokens)-1)
	}
	return tokens
}

// Embed embeds any number of texts. It batches those of like length, so that little is padding.
func (e *Encoder) Embed(texts []string) ([][]float32, error) {
	const batchSize = 32
	tokens, order := make([][]int, len(texts)), make([]int, len(texts))
	for i, text := range texts {
		tokens[i], order[i] = e.Tokens(text), i
	}
	slices.SortStableFunc(order, func(i, j int) int { return len(tokens[i]) - len(tokens[j]) })
	vectors := make([][]float32, len(texts))
	for batch := range slices.Chunk(order, batchSize) {
		rows := make([][]int, len(batch))
		for i, at := range batch {
			rows[i] = tokens[at]
		}
		embedded, err := e.EmbedTokens(rows)
		if err != nil {
			return nil, err
		}
		for i, at := range batch {
			vectors[at] = embedded[i]
		}
	}
	return vectors, nil
}

// EmbedTokens embeds one batch, padded to its longest row.
func (e *Encoder) EmbedTokens(rows [][]int) ([][]float32, error) {
	length := 0
	for _, row := range rows {
		length = max(length, len(row))
	}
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
