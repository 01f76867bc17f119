"""PyTorch, eager and compiled."""

import contextlib
from collections.abc import Callable
from typing import Any

import torch
import torch._inductor.config
from torch.nn import functional

from program import ARRAY_RULES, CORES, Call, Program, Rules, Value

TYPES = {"f32": torch.float32, "f64": torch.float64, "bf16": torch.bfloat16, "i32": torch.int32}
TYPES |= {"f16": torch.float16, "i8": torch.int8, "u8": torch.uint8}

# Inference mode is entered once for a job, so that no call pays for it.
MODES = contextlib.ExitStack()

torch.set_num_threads(CORES)


def conv(v: Value, x: Any, filters: Any, bias: Any) -> Any:
    """Convolve in the channels-last format, in which the permutations of x are free."""
    y = functional.conv2d(x.permute(0, 3, 1, 2), filters, bias, v.stride, v.margin, groups=v.groups)
    return y.permute(0, 2, 3, 1)


def max_pool(v: Value, x: Any) -> Any:
    """Pool in the channels-last format."""
    return functional.max_pool2d(x.permute(0, 3, 1, 2), v.side, v.stride, v.margin).permute(0, 2, 3, 1)


def gather(v: Value, rows: Any, ids: Any) -> Any:
    """Pick rows. A single feature is much faster as a vector."""
    return rows.squeeze(1).index_select(0, ids).reshape(v.dims)


def scatter_sum(v: Value, rows: Any, ids: Any) -> Any:
    """Sum rows by id. scatter_add_ runs on all cores when its ids are an expanded column."""
    if v.dims[1] == 1:
        return rows.new_zeros(v.dims[0]).index_add_(0, ids, rows.squeeze(1)).reshape(v.dims)
    return rows.new_zeros(v.dims).scatter_add_(0, ids[:, None].expand_as(rows), rows)


RULES: Rules = {
    **ARRAY_RULES,
    "sqrt": lambda v, x: x.sqrt(),
    "tanh": lambda v, x: x.tanh(),
    "sigmoid": lambda v, x: x.sigmoid(),
    "relu": lambda v, x: x.relu(),
    "relu_grad": lambda v, gradient, y: torch.ops.aten.threshold_backward(gradient, y, 0),
    "positive": lambda v, x: x.relu().sign_(),
    "pad": lambda v, x: functional.pad(x, (1, 1, 1, 1)),
    "concat": lambda v, *parts: torch.cat(parts, 1),
    "gelu": lambda v, x: functional.gelu(x),
    "silu": lambda v, x: functional.silu(x),
    "softmax": lambda v, x: x.softmax(-1),
    "transpose": lambda v, x: x.permute(v.axes),
    "dense": lambda v, x, w, bias: torch.addmm(bias, x, w),
    "dense_relu": lambda v, x, w, bias: torch.addmm(bias, x, w).relu_(),
    "rms_norm": lambda v, x, scale: torch.rms_norm(x, v.dims[-1:], scale, v.number),
    "layer_norm": lambda v, x, *affine: torch.layer_norm(x, v.dims[-1:], *affine, eps=v.number),
    "attention": lambda v, *qkv: functional.scaled_dot_product_attention(*qkv),
    "conv": conv,
    "max_pool": max_pool,
    "gather": gather,
    "scatter_sum": scatter_sum,
}


def tensor(program: Program, v: Value) -> Any:
    """Return a leaf in the form that PyTorch's own layers hold it in. An input of floats is not copied."""
    x = torch.frombuffer(program.data[v.id], dtype=TYPES[v.type]).reshape(v.dims)
    if v.type == "i32":
        return x.long()
    if v.op == "input":
        return x
    if x.dim() == 2 and all(gather.args[0] != v.id for gather in program.leaves("gather")):
        return x.T.contiguous().T
    if x.dim() == 4:
        return x.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
    return x.clone()


def trace(program: Program, updates: dict[int, int]) -> Any:
    """Return a module of straight-line code that maps the inputs to the output, and makes the updates."""
    root, graph = torch.nn.Module(), torch.fx.Graph()
    tracer = torch.fx.proxy.GraphAppendingTracer(graph)
    leaves = {v.id: torch.fx.Proxy(graph.placeholder(f"x{v.id}"), tracer) for v in program.leaves("input")}
    for v in program.leaves("weight", *(["state"] if updates else [])):
        root.register_parameter(f"w{v.id}", torch.nn.Parameter(tensor(program, v), requires_grad=False))
        leaves[v.id] = torch.fx.Proxy(graph.get_attr(f"w{v.id}"), tracer)
    output, *nexts = program.translate(RULES, leaves, [program.output, *updates.values()])
    for leaf, value in zip(updates, nexts, strict=True):
        leaves[leaf].copy_(value)
    graph.output(output.node)
    return torch.fx.GraphModule(root, graph)


def bind(program: Program, function: Callable[..., Any]) -> Call:
    """Return a call of a function on the program's inputs."""
    inputs = [tensor(program, v) for v in program.leaves("input")]
    if program.values[program.output].type == "bf16":
        # NumPy has no such type.
        return lambda: function(*inputs).view(torch.int16).numpy()
    return lambda: function(*inputs).numpy()


def eager(program: Program) -> Call:
    """Run an operation at a time. Training uses autograd and the fused Adam."""
    MODES.close()
    module = trace(program, {})
    if not program.updates:
        MODES.enter_context(torch.inference_mode())
        return bind(program, module.forward)

    adam = program.adam
    optimiser = torch.optim.Adam(
        module.requires_grad_().parameters(),
        lr=adam["Rate"],
        betas=(adam["Beta1"], adam["Beta2"]),
        eps=adam["Epsilon"],
        fused=True,
    )

    def step(*inputs: Any) -> Any:
        optimiser.zero_grad()
        loss = module.forward(*inputs)
        loss.backward()
        optimiser.step()
        return loss.detach()

    return bind(program, step)


def compiled(program: Program) -> Call:
    """Compile the whole program, a training step included, into one graph."""
    MODES.close()
    torch.compiler.reset()
    module = trace(program, program.updates)
    torch._inductor.config.freezing = not program.updates
    MODES.enter_context(torch.inference_mode())
    return bind(program, torch.compile(module.eval(), fullgraph=True, dynamic=False))
