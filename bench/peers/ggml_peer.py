"""llama.cpp's kernels: one ggml graph on its CPU backend, with the weights repacked where it can."""

import ctypes
from typing import Any

import numpy as np

from native import Library, Pointer, address
from program import CORES, GROUP_SIZE, Call, Program, Rules, Value

F32, BLOCK_TYPES = 0, {4: 2, 8: 8}
CONTEXT_BYTES = 1 << 20


class InitParams(ctypes.Structure):
    """ggml_init_params."""

    _fields_ = (("size", ctypes.c_size_t), ("buffer", Pointer), ("no_alloc", ctypes.c_bool))


def version(program: Program) -> str:
    """Say which instructions the library was built for, as some packages have none."""
    cpu = Library("ggml-cpu", "ggml_", program.libraries)
    built = [name for name in ("avx512_vnni", "avx512", "avx2", "neon") if cpu.function(f"cpu_has_{name}")()]
    return f"{cpu.function('version', ctypes.c_char_p)().decode()} for {built[0] if built else 'SSE only'}"


def blocks_of(codes: Any, scales: Any, bits: int) -> Any:
    """Return compressed weights as Q8_0 or Q4_0."""
    groups = np.frombuffer(codes, np.uint8).reshape(-1, GROUP_SIZE * bits // 8)
    if bits == 8:
        groups = groups ^ 128
    else:
        low, high = np.hsplit(np.stack([groups & 15, groups >> 4], -1).reshape(-1, GROUP_SIZE), 2)
        groups = low | high << 4
    return np.hstack([np.frombuffer(scales, np.uint8).reshape(-1, 2), groups])


def prepare(program: Program) -> Call:
    """Build the graph, and give its tensors their memory."""
    library = Library("ggml-cpu", "ggml_", program.libraries)

    def ggml(name: str, *args: Any) -> Pointer:
        return Pointer(library.function(name, Pointer)(*args))

    backend, ordinary = ggml("backend_cpu_init"), ggml("backend_cpu_buffer_type")
    ggml("backend_cpu_set_n_threads", backend, CORES)
    extras = ggml(
        "backend_reg_get_proc_address", ggml("backend_cpu_reg"), b"ggml_backend_dev_get_extra_bufts"
    )
    repacking = ctypes.CFUNCTYPE(ctypes.POINTER(Pointer), Pointer)(extras.value or 0)(None)[0]

    def new_context() -> Pointer:
        return ggml("init", InitParams(CONTEXT_BYTES, None, True))

    def matrix(within: Pointer, element: int, rows: int, columns: int) -> Pointer:
        return ggml("new_tensor_2d", within, element, Pointer(columns), Pointer(rows))

    context = new_context()

    def leaf(v: Value) -> Pointer | Value:
        if v.type != "f32":
            return v
        tensor, data = matrix(context, F32, *[1, *v.dims][-2:]), program.data[v.id]
        ggml("backend_tensor_alloc", ggml("backend_cpu_buffer_from_ptr", address(data), Pointer(len(data))),
             tensor, address(data))  # fmt: skip
        return tensor

    def product(v: Value, x: Pointer, codes: Value, scales: Value) -> Pointer:
        own, blocks = new_context(), blocks_of(program.data[codes.id], program.data[scales.id], v.bits)
        weights = matrix(own, BLOCK_TYPES[v.bits], v.dims[1], scales.dims[1] * GROUP_SIZE)
        # ggml crashes if it is given weights that it cannot repack, which on x86 include all of Q8_0.
        repacks = v.bits == 4 and v.dims[1] % 8 == 0 and library.function("cpu_has_avx2")()
        ggml("backend_alloc_ctx_tensors_from_buft", own, Pointer(repacking) if repacks else ordinary)
        ggml("backend_tensor_set", weights, Pointer(blocks.ctypes.data), Pointer(0), Pointer(blocks.nbytes))
        return ggml("mul_mat", context, weights, x)

    rules: Rules = {
        "input": leaf,
        "weight": leaf,
        "compressed_matmul": product,
        "add": lambda v, x, y: ggml("add", context, x, y),
        "swiglu": lambda v, gate, up: ggml("swiglu_split", context, gate, up),
        "rms_norm": lambda v, x, scale: ggml(
            "mul", context, ggml("rms_norm", context, x, ctypes.c_float(v.number)), scale
        ),
    }
    result, graph = program.translate(rules, {}, [program.output])[0], ggml("new_graph", context)
    ggml("build_forward_expand", graph, result)
    ggml("gallocr_alloc_graph", ggml("gallocr_new", ordinary), graph)
    floats = ctypes.cast(ggml("get_data", result), ctypes.POINTER(ctypes.c_float))
    output = np.ctypeslib.as_array(floats, program.values[program.output].dims)
    compute = library.function("backend_graph_compute")

    def call() -> Any:
        compute(backend, graph)
        return output

    return call
