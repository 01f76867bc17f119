"""oneDNN's primitives, one after another, with their post-ops and with weights in its own layout."""

import ctypes
import math
import mmap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from native import Library, Pointer, address
from program import Call, Program, Rules, Value

# From dnnl_types.h.
TYPES = {"bf16": 2, "f32": 3, "i32": 4, "i8": 5, "u8": 6}
SOURCE, RESULT, WEIGHTS, BIAS, SCALES, ZERO_POINTS = 1, 17, 33, 41, 4096, 8192
CPU, IN_ORDER, ANY_LAYOUT, INFERENCE, RELU, SOFTMAX, QUERY_WEIGHTS = 1, 1, 1, 96, 0x20, 0x30000, 131

BYTES = {"bf16": 2, "f32": 4, "i32": 4, "i8": 1, "u8": 1}


class Argument(ctypes.Structure):
    """dnnl_exec_arg_t."""

    _fields_ = (("role", ctypes.c_int), ("memory", Pointer))


@dataclass
class Tensor:
    """An array in row-major order, whose elements stand for (element - zero) * scale."""

    data: Any
    type: str
    dims: list[int]
    scale: Any = 1.0  # or one for each column
    zero: int = 0
    transposed: bool = False  # in its last two axes
    constant: bool = False


def empty(element: str, dims: list[int], scale: float = 0, zero: int = 0) -> Tensor:
    """Return a tensor in whole pages."""
    memory = mmap.mmap(-1, BYTES[element] * math.prod(dims), access=mmap.ACCESS_COPY)
    return Tensor(memory, element, dims, scale or 1.0, zero)


def filled(element: str, values: Any, dims: list[int]) -> Tensor:
    """Return a tensor of f32 or i32."""
    tensor = empty(element, dims)
    tensor.data[:] = np.asarray(values, np.float32 if element == "f32" else np.int32).tobytes()
    return tensor


def integers(values: Sequence[int]) -> Any:
    """Return a dnnl_dims_t."""
    return (ctypes.c_int64 * 12)(*values)


class Network:
    """A list of primitives with their arguments."""

    def __init__(self, program: Program) -> None:
        self.library = Library("dnnl", "dnnl_", program.libraries)
        self.engine = self.new("engine", CPU, Pointer(0))
        self.stream = self.new("stream", self.engine, IN_ORDER)
        self.steps: list[tuple[Any, ...]] = []
        self.held: list[Any] = []

    def do(self, name: str, *args: Any) -> None:
        """Call a function that returns a status."""
        if status := self.library.function(name)(*args):
            raise RuntimeError(f"dnnl_{name} gave the status {status}")

    def new(self, kind: str, *args: Any, how: str = "") -> Pointer:
        """Create an object."""
        handle = Pointer()
        self.do(f"{kind}_create{how}", ctypes.byref(handle), *args)
        return handle

    def layout(self, x: Tensor) -> Pointer:
        """Describe a tensor as it lies."""
        strides = [math.prod(x.dims[axis + 1 :]) for axis in range(len(x.dims))]
        if x.transposed:
            strides[-2:] = 1, x.dims[-2]
        described = len(x.dims), integers(x.dims), TYPES[x.type], integers(strides)
        return self.new("memory_desc", *described, how="_with_strides")

    def memory(self, x: Tensor) -> Pointer:
        """Lend a tensor to the library."""
        self.held.append(x)
        return self.new("memory", self.layout(x), self.engine, address(x.data))

    def step(self, description: Pointer, arguments: dict[int, Pointer]) -> tuple[Any, ...]:
        """Return the arguments of dnnl_primitive_execute."""
        table = (Argument * len(arguments))(*[Argument(*pair) for pair in arguments.items()])
        return self.new("primitive", description), self.stream, len(table), table

    def quantisation(self, tensors: dict[int, Tensor]) -> tuple[Pointer, dict[int, Pointer]]:
        """Return attributes for the tensors' scales and zero points, and the arguments that hold them."""
        attributes, arguments = self.new("primitive_attr"), {}
        for role, x in tensors.items():
            if np.any(x.scale != 1):
                mask = 1 << len(x.dims) - 1 if np.size(x.scale) > 1 else 0
                self.do("primitive_attr_set_scales_mask", attributes, role, mask)
                arguments[SCALES | role] = self.memory(filled("f32", x.scale, [np.size(x.scale)]))
            if x.zero:
                self.do("primitive_attr_set_zero_points_mask", attributes, role, 0)
                arguments[ZERO_POINTS | role] = self.memory(filled("i32", x.zero, [1]))
        return attributes, arguments

    def reorder(self, source: Pointer, result: Pointer, attributes: Pointer | None) -> Pointer:
        """Describe a change of layout or of type."""
        return self.new("reorder_primitive_desc", source, self.engine, result, self.engine, attributes)

    def quantise(self, x: Tensor, y: Tensor) -> Tensor:
        """Add a conversion."""
        attributes, arguments = self.quantisation({RESULT: y})
        description = self.reorder(self.layout(x), self.layout(y), attributes)
        self.steps.append(
            self.step(description, arguments | {SOURCE: self.memory(x), RESULT: self.memory(y)})
        )
        return y

    def softmax(self, x: Tensor, y: Tensor) -> Tensor:
        """Add a softmax over the last axis."""
        attributes, arguments = self.quantisation({RESULT: y})
        operands = self.layout(x), self.layout(y), len(x.dims) - 1, attributes
        description = self.new("softmax_forward_primitive_desc", self.engine, INFERENCE, SOFTMAX, *operands)
        self.steps.append(
            self.step(description, arguments | {SOURCE: self.memory(x), RESULT: self.memory(y)})
        )
        return y

    def matmul(
        self, x: Tensor, w: Tensor, y: Tensor, bias: Tensor | None = None, relu: bool = False
    ) -> Tensor:
        """Add a product."""
        attributes, arguments = self.quantisation({SOURCE: x, WEIGHTS: w, RESULT: y})
        arguments |= {SOURCE: self.memory(x), WEIGHTS: self.memory(w), RESULT: self.memory(y)}
        if relu:
            after = self.new("post_ops")
            self.do("post_ops_append_eltwise", after, RELU, ctypes.c_float(0), ctypes.c_float(0))
            self.do("primitive_attr_set_post_ops", attributes, after)
        if bias:
            bias = replace(bias, dims=[1, y.dims[1]])
            arguments[BIAS] = self.memory(bias)
        wanted = self.layout(w)
        if w.constant:
            wanted = self.new("memory_desc", 2, integers(w.dims), TYPES[w.type], ANY_LAYOUT, how="_with_tag")
        operands = self.layout(x), wanted, bias and self.layout(bias), self.layout(y), attributes
        description = self.new("matmul_primitive_desc", self.engine, *operands)
        if w.constant:
            chosen = Pointer(
                self.library.function("primitive_desc_query_md", Pointer)(description, QUERY_WEIGHTS, 0)
            )
            packed = self.new("memory", chosen, self.engine, Pointer(-1))
            packing = self.reorder(self.layout(w), chosen, None)
            self.do("primitive_execute", *self.step(packing, {SOURCE: arguments[WEIGHTS], RESULT: packed}))
            arguments[WEIGHTS] = packed
        self.steps.append(self.step(description, arguments))
        return y


def rules(program: Program, network: Network) -> Rules:
    """Return the rules that add to a network."""

    def result(v: Value) -> Tensor:
        return empty(v.type, v.dims, v.step, v.zero)

    def leaf(v: Value) -> Tensor:
        return Tensor(program.data[v.id], v.type, v.dims, v.step or 1.0, constant=v.op == "weight")

    def integer_dense(v: Value, x: Tensor, w: Tensor, scales: Tensor, bias: Tensor) -> Tensor:
        w = replace(w, scale=np.frombuffer(scales.data, np.float32))
        bias = filled("f32", np.frombuffer(bias.data, np.int32) * x.scale * w.scale, bias.dims)
        return network.matmul(x, w, result(v), bias)

    def attention(v: Value, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        *batch, length, size = keys.dims
        keys = replace(keys, dims=[*batch, size, length], transposed=True, scale=keys.scale / math.sqrt(size))
        weights = network.matmul(queries, keys, empty("f32", [*batch, length, length]))
        if queries.type != "f32":
            return network.matmul(
                network.softmax(weights, result(program.leaves("quantise")[0])), values, result(v)
            )
        return network.matmul(network.softmax(weights, weights), values, result(v))

    return {
        "input": leaf,
        "weight": leaf,
        "quantise": lambda v, x: network.quantise(x, result(v)),
        "dense": lambda v, x, w, bias: network.matmul(x, w, result(v), bias),
        "dense_relu": lambda v, x, w, bias: network.matmul(x, w, result(v), bias, relu=True),
        "integer_dense": integer_dense,
        "attention": attention,
        "integer_attention": attention,
    }


def version(program: Program) -> str:
    """Return the library's version."""
    numbers = Library("dnnl", "dnnl_", program.libraries).function("version", ctypes.POINTER(ctypes.c_int))()
    return ".".join(map(str, numbers[:3]))


def prepare(program: Program) -> Call:
    """Create the primitives. On a CPU each has finished when its call returns."""
    network = Network(program)
    y = program.translate(rules(program, network), {}, [program.output])[0]
    output = np.frombuffer(y.data, f"u{BYTES[y.type]}")
    execute = network.library.function("primitive_execute")

    def call() -> Any:
        for step in network.steps:
            execute(*step)
        return output

    return call
