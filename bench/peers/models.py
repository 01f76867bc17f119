"""Times ONNX Runtime and llama.cpp on whole models, for bench/models.

Its one argument names a function, which reads a request and prints an answer, both in JSON.
"""

import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

CORES = len(os.sched_getaffinity(0))


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def median(measure: Callable[[], float], duration: float) -> float:
    """Warm up, and then measure at least three times."""
    measure()
    times: list[float] = []
    while len(times) < 3 or sum(times) < duration:
        times.append(measure())
    return statistics.median(times)


def peak_bytes() -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.split("VmHWM:")[1].split()[0])


def embed(request: dict[str, Any]) -> dict[str, Any]:
    """The peak memory is that of the first answer, without Python's and NumPy's own."""
    interpreter = peak_bytes()
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES
    session = onnxruntime.InferenceSession(request["File"], options, ["CPUExecutionProvider"])
    ids = np.array(request["Tokens"], np.int64)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    feed = {declared.name: inputs[declared.name] for declared in session.get_inputs()}
    sums = session.run(None, feed)[0].sum(axis=1)
    return {
        "Peak": peak_bytes() - interpreter,
        "Vectors": (sums / np.linalg.norm(sums, axis=1, keepdims=True)).tolist(),
        "Seconds": median(lambda: seconds(lambda: session.run(None, feed)), request["Seconds"]),
    }


def write_gguf(path: str, config: dict[str, Any], kind: str) -> None:
    """Write a model with the shape of a config.json, and random matrices of one type."""
    import gguf

    width, inner = config["hidden_size"], config["intermediate_size"]
    heads, key_heads = config["num_attention_heads"], config["num_key_value_heads"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(inner)
    writer.add_head_count(heads)
    writer.add_head_count_kv(key_heads)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")
    stored, random = gguf.GGMLQuantizationType[kind], np.random.default_rng(1)

    def matrix(name: str, rows: int, columns: int) -> None:
        some = gguf.quantize(random.standard_normal((61, columns), np.float32) / columns**0.5, stored)
        writer.add_tensor(f"{name}.weight", np.resize(some, (rows, some.shape[1])), raw_dtype=stored)

    def norm(name: str) -> None:
        writer.add_tensor(f"{name}_norm.weight", np.ones(width, np.float32))

    matrix("token_embd", config["vocab_size"], width)  # which is the output's matrix too
    norm("output")
    for layer in range(config["num_hidden_layers"]):
        norm(f"blk.{layer}.attn")
        norm(f"blk.{layer}.ffn")
        keys = width // heads * key_heads
        for name, rows in {"attn_q": width, "attn_k": keys, "attn_v": keys, "attn_output": width}.items():
            matrix(f"blk.{layer}.{name}", rows, width)
        matrix(f"blk.{layer}.ffn_gate", inner, width)
        matrix(f"blk.{layer}.ffn_up", inner, width)
        matrix(f"blk.{layer}.ffn_down", width, inner)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def generate(request: dict[str, Any]) -> dict[str, Any]:
    """As llama-bench does, read a prompt, and decode from an empty cache."""
    import llama_cpp as ll

    ll.llama_backend_init()
    with tempfile.NamedTemporaryFile(suffix=".gguf") as file:
        write_gguf(file.name, request["Config"], request["Type"])
        model = ll.llama_model_load_from_file(file.name.encode(), ll.llama_model_default_params())
    if not model:
        sys.exit("llama.cpp did not load the model")
    settings = ll.llama_context_default_params()
    settings.n_ctx = settings.n_batch = max(request["Prompt"], request["Steps"])
    settings.n_threads = settings.n_threads_batch = CORES

    def best(tokens: int, calls: int) -> float:
        """Return the time with flash attention or without, whichever is less."""
        batch = (ll.llama_token * tokens)(*range(tokens))

        def read() -> None:
            ll.llama_memory_clear(ll.llama_get_memory(context), False)
            for _ in range(calls):
                if ll.llama_decode(context, ll.llama_batch_get_one(batch, tokens)) != 0:
                    sys.exit("llama.cpp did not decode")
                ll.llama_get_logits(context)

        times = []
        for settings.flash_attn_type in (0, 1):
            context = ll.llama_init_from_model(model, settings)
            times.append(median(lambda: seconds(read), request["Seconds"]))
            ll.llama_free(context)
        return min(times)

    return {"Prompt": best(request["Prompt"], 1), "Steps": best(1, request["Steps"])}


if __name__ == "__main__":
    json.dump({"embed": embed, "generate": generate}[sys.argv[1]](json.load(sys.stdin)), sys.stdout)
