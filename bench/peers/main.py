"""Time one peer on one job after another, by the steps of package bench/internal/engines.

Usage: main.py VARIANT. Each line of input names a folder, which bench/child.go describes.
A line of output says that its job is done.
"""

import base64
import gc
import importlib
import importlib.metadata
import json
import os
import re
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from native import Library
from program import Call, Program

# The module, its function that prepares a call, and the package that does the work.
VARIANTS = {
    "torch-eager": ("torch_peer", "eager", "torch"),
    "torch-compile": ("torch_peer", "compiled", "torch"),
    "onnx": ("onnx_peer", "prepare", "onnxruntime"),
    "onnx-flash": ("onnx_peer", "flash", "onnxruntime"),
    "onednn": ("onednn_peer", "prepare", "oneDNN"),
    "ggml": ("ggml_peer", "prepare", "ggml"),
    "xla": ("xla_peer", "constants", "jax"),
    "xla-params": ("xla_peer", "parameters", "jax"),
}

MIN_SAMPLES = 3


def peak_memory() -> int:
    """Return the most bytes that the process has had resident, or 0 where Linux does not tell."""
    status = Path("/proc/self/status")
    found = re.search(r"VmHWM:\s*(\d+)", status.read_text() if status.exists() else "")
    return 1024 * int(found[1]) if found else 0


def measure(prepare: Callable[[Program], Call], job: Mapping[str, Any], program: Program) -> dict[str, Any]:
    """Return the times in nanoseconds, and the output to check."""
    heads = [base64.b64decode(head) for head in job["Heads"]]
    changing = memoryview(program.data[0])[: len(heads[0])]

    start = time.perf_counter_ns()
    call = prepare(program)
    first = 0
    for head in heads:
        changing[:] = head
        output = call()
        first = first or time.perf_counter_ns() - start
    checked = base64.b64encode(output.tobytes()).decode()
    del output

    samples: list[int] = []
    batch, calls, total = 1, 0, 0
    while total < job["Duration"] or len(samples) < MIN_SAMPLES:
        start = time.perf_counter_ns()
        for _ in range(batch):
            calls += 1
            changing[:] = heads[calls % len(heads)]
            call().item(-1)
        elapsed = time.perf_counter_ns() - start
        if elapsed < job["Sample"]:
            batch, samples, total = 2 * batch, [], 0
        else:
            samples.append(elapsed // batch)
            total += elapsed
    return {"Call": statistics.median_high(samples), "First": first, "Output": checked}


def reply(variant: str, folder: Path) -> dict[str, Any]:
    """Return the measurement, or the cause of its failure."""
    module, function, package = VARIANTS[variant]
    job = json.loads((folder / "job.json").read_text())
    program = Program(job, folder)
    try:
        if variant == "onednn":  # before NumPy loads the system's C++ library, which may be too old for it
            Library("dnnl", "", program.libraries)
        peer = importlib.import_module(module)
        version = peer.version(program) if hasattr(peer, "version") else importlib.metadata.version(package)
    except ImportError as error:
        return {"Absent": True, "Error": f"{error} for {sys.executable}; see docs/benchmark.md"}
    before = peak_memory()
    try:
        result = measure(getattr(peer, function), job, program)
    except Exception as error:
        return {"Error": f"{type(error).__name__}: {error}"}
    return {**result, "Memory": peak_memory() - before, "Version": f"{package} {version}"}


if __name__ == "__main__":
    # Unpinned, two of PyTorch's spinning threads can share a core, and a call takes a hundred times longer.
    os.environ.setdefault("OMP_PROC_BIND", "true")
    # Whatever a library prints goes to standard error.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        job_folder = Path(line.rstrip("\n"))
        (job_folder / "reply.json").write_text(json.dumps(reply(sys.argv[1], job_folder)))
        gc.collect()  # so that the job's threads are gone before another engine is timed
        print(file=answers, flush=True)
