"""Records what transformers and ONNX Runtime compute, for the tests of whole models.

record.py expected FOLDER   writes tiny random models and the expected values there
record.py export NAME FOLDER   exports a cross-encoder to ONNX, for hugot
"""

import json
import sys
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
import onnxruntime
import tokenizers
import torch
import transformers

TEXTS = [
    "How many people live in Berlin?",
    "Berlin had 3,520,031 inhabitants in 2015; it's the largest city in Germany.",
    "  Café naïve, 東京 and 🙂:\n\n\tfunc main() {\n        return  \n}",
]
PROMPT = "<|im_start|>user\nWhy is the sky blue?<|im_end|>\n<|im_start|>assistant\n"
INPUTS = ["input_ids", "attention_mask", "token_type_ids"]


def rounded(x: Any) -> Any:
    return np.round(np.asarray(x, np.float64), 6).tolist()


def export(model: Any, tokenizer: Any, folder: Path) -> None:
    class FirstOutput(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *inputs: Any) -> Any:
            return self.model(**dict(zip(INPUTS, inputs, strict=True)))[0]

    model.config.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    (folder / "special_tokens_map.json").write_text(json.dumps(tokenizer.special_tokens_map))
    batch = tokenizer(TEXTS, padding=True, return_tensors="pt")
    torch.onnx.export(
        FirstOutput().eval(),
        tuple(batch[name] for name in INPUTS),
        folder / "model.onnx",
        input_names=INPUTS,
        output_names=["output"],
        dynamic_axes={name: {0: "batch", 1: "sequence"} for name in INPUTS},
        dynamo=False,
    )


def load_reranker(name: str | Path) -> tuple[Any, Any]:
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name)
    return model, transformers.AutoTokenizer.from_pretrained(name)


def scores(model: Any, tokenizer: Any) -> Any:
    """Rank the texts for the first of them."""
    batch = tokenizer([TEXTS[0]] * len(TEXTS), TEXTS, padding=True, return_tensors="pt")
    return rounded(model.eval()(**batch).logits[:, 0])


def vectors(file: str | Path, tokenizer: Any) -> Any:
    session = onnxruntime.InferenceSession(file)
    sums = [session.run(None, dict(tokenizer(text, return_tensors="np")))[0][0].sum(axis=0) for text in TEXTS]
    return [rounded(x / np.linalg.norm(x)) for x in sums]


def generation(name: str | Path) -> dict[str, Any]:
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokens = tokenizer(PROMPT).input_ids
    first, logits = len(tokens), model(torch.tensor([tokens])).logits[0, -1]
    for _ in range(40):
        tokens.append(int(model(torch.tensor([tokens])).logits[0, -1].argmax()))
    # The file itself, as transformers may rebuild a tokenizer from its class.
    file = tokenizers.Tokenizer.from_file(transformers.utils.cached_file(name, "tokenizer.json"))
    return {
        "Tokens": [file.encode(text).ids for text in TEXTS],
        "Logits": rounded(logits[:256]),
        "Greedy": tokens[first:],
    }


def shuffled(model: Any) -> Any:
    """Make every parameter matter, as fresh biases are 0 and fresh scales 1."""
    for parameter in model.parameters():
        parameter += 0.2 * torch.randn_like(parameter)
    return model


def tiny_llama(folder: Path) -> None:
    """It has what SmolLM2 lacks: biases, a separate head, a head size of its own and scaled RoPE."""
    trained = tokenizers.ByteLevelBPETokenizer()
    steps = tokenizers.pre_tokenizers
    trained.pre_tokenizer = steps.Sequence([steps.Digits(True), steps.ByteLevel(add_prefix_space=False)])
    trained.train_from_iterator(TEXTS, 320, 1, False, ["<|im_start|>", "<|im_end|>"])
    rope = {"rope_type": "llama3", "rope_theta": 500.0, "factor": 8.0, "original_max_position_embeddings": 64}
    config = transformers.LlamaConfig(
        **{"vocab_size": 320, "hidden_size": 24, "intermediate_size": 40, "num_hidden_layers": 2},
        **{"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 8, "attention_bias": True},
        max_position_embeddings=512,
        rope_parameters=rope | {"low_freq_factor": 1.0, "high_freq_factor": 4.0},
    )
    shuffled(transformers.LlamaForCausalLM(config)).to(torch.bfloat16).save_pretrained(folder)
    trained.save(str(folder / "tokenizer.json"), pretty=False)
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "PreTrainedTokenizerFast"}\n')


def tiny_bert(folder: Path) -> dict[str, Any]:
    trained = tokenizers.BertWordPieceTokenizer()
    trained.train_from_iterator(TEXTS, 256, 1, show_progress=False)
    tokenizer = transformers.BertTokenizer(vocab=trained.get_vocab())
    config = transformers.BertConfig(
        **{"vocab_size": 256, "hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 1},
        **{"num_attention_heads": 2, "max_position_embeddings": 128, "num_labels": 1},
    )
    reranker = shuffled(transformers.BertForSequenceClassification(config))
    export(reranker, tokenizer, folder / "reranker")
    export(reranker.bert, tokenizer, folder / "encoder")
    return {
        "Vectors": vectors(folder / "encoder/model.onnx", tokenizer),
        "Scores": scores(reranker, tokenizer),
    }


def record(folder: Path) -> None:
    torch.manual_seed(1)
    tiny_llama(folder / "llama")
    encoder = "Xenova/all-MiniLM-L6-v2"
    file = huggingface_hub.hf_hub_download(encoder, "onnx/model.onnx")
    real = generation("HuggingFaceTB/SmolLM2-135M-Instruct") | {
        "Vectors": vectors(file, transformers.AutoTokenizer.from_pretrained(encoder)),
        "Scores": scores(*load_reranker("cross-encoder/ms-marco-MiniLM-L6-v2")),
    }
    versions = ", ".join(f"{x.__name__} {x.__version__}" for x in (transformers, torch, onnxruntime))
    common = {"Origin": f"bench/peers/record.py, with {versions}", "Texts": TEXTS, "Prompt": PROMPT}
    for name, values in {"tiny": generation(folder / "llama") | tiny_bert(folder), "real": real}.items():
        (folder / f"{name}.json").write_text(json.dumps(common | values) + "\n")


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    if sys.argv[1] == "export":
        export(*load_reranker(sys.argv[2]), Path(sys.argv[3]))
    else:
        record(Path(sys.argv[2]))
