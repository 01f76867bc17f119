"""XLA, through JAX."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from program import ARRAY_RULES, Call, Program, Rules, Value

TYPES = {"f32": jnp.float32, "f64": jnp.float64, "bf16": jnp.bfloat16, "i32": jnp.int32}
TYPES |= {"f16": jnp.float16, "i8": jnp.int8, "u8": jnp.uint8}

jax.config.update("jax_platforms", "cpu")
# Every output is read at once, so handing the call to another thread only adds time.
jax.config.update("jax_cpu_enable_async_dispatch", False)


def conv(v: Value, x: Any, filters: Any, bias: Any) -> Any:
    """Convolve NHWC images."""
    layout = ("NHWC", "HWIO", "NHWC")
    strides, margins = [v.stride] * 2, [(v.margin, v.margin)] * 2
    return jax.lax.conv_general_dilated(x, filters, strides, margins, None, None, layout, v.groups) + bias


def max_pool(v: Value, x: Any) -> Any:
    """Pool NHWC images."""
    margins = [(0, 0), (v.margin, v.margin), (v.margin, v.margin), (0, 0)]
    sizes, strides = (1, v.side, v.side, 1), (1, v.stride, v.stride, 1)
    return jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, sizes, strides, margins)


def gather(v: Value, rows: Any, ids: Any) -> Any:
    """Pick rows, with no check of the ids."""
    return jnp.asarray(rows).at[ids].get(mode="promise_in_bounds", wrap_negative_indices=False)


# XLA does its own fusing, so the fused operations are left to their plain forms.
RULES: Rules = {
    **ARRAY_RULES,
    "sqrt": lambda v, x: jnp.sqrt(x),
    "tanh": lambda v, x: jnp.tanh(x),
    "sigmoid": lambda v, x: jax.nn.sigmoid(x),
    "relu": lambda v, x: jax.nn.relu(x),
    "relu_grad": lambda v, gradient, y: jnp.where(y > 0, gradient, 0),
    "positive": lambda v, x: (x > 0).astype(x.dtype),
    "pad": lambda v, x: jnp.pad(x, 1),
    "concat": lambda v, *parts: jnp.concatenate(parts, 1),
    "gelu": lambda v, x: jax.nn.gelu(x, approximate=False),
    "softmax": lambda v, x: jax.nn.softmax(x),
    "transpose": lambda v, x: x.transpose(v.axes),
    "conv": conv,
    "max_pool": max_pool,
    "gather": gather,
    "scatter_sum": lambda v, rows, ids: jax.ops.segment_sum(rows, ids, v.dims[0], mode="promise_in_bounds"),
}


def arrays(program: Program, *ops: str) -> dict[int, Any]:
    """Return the leaves with these operations, as views of their data."""
    jax.config.update("jax_enable_x64", program.values[0].type == "f64")
    return {
        v.id: np.frombuffer(program.data[v.id], TYPES[v.type]).reshape(v.dims) for v in program.leaves(*ops)
    }


def constants(program: Program) -> Call:
    """Compile the weights into the program, unless it trains them."""
    return parameters(program) if program.updates else prepare(program, arrays(program, "weight"), {})


def parameters(program: Program) -> Call:
    """Keep the weights on the device, and pass them with each call."""
    return prepare(program, {}, jax.tree.map(jnp.array, arrays(program, "weight", "state")))


def prepare(program: Program, frozen: dict[int, Any], held: dict[int, Any]) -> Call:
    """Compile the program. What it updates is donated, so XLA works in place."""

    def function(inputs: dict[int, Any], held: dict[int, Any]) -> tuple[Any, dict[int, Any]]:
        output, *nexts = program.translate(RULES, frozen | inputs | held, program.results)
        return output, dict(zip(program.updates, nexts, strict=True))

    jax.clear_caches()
    inputs = arrays(program, "input")
    jitted = jax.jit(function, donate_argnums=(1,) if program.updates else ())

    def call() -> Any:
        output, updated = jitted(inputs, held)
        held.update(updated)
        return np.asarray(output)

    return call
