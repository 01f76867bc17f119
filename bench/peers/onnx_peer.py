"""ONNX Runtime, with all its optimisations, on buffers that are bound once."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from program import CORES, GROUP_SIZE, Call, Program, Rules, Value

TYPES = {
    "f32": TensorProto.FLOAT,
    "f64": TensorProto.DOUBLE,
    "bf16": TensorProto.BFLOAT16,
    "f16": TensorProto.FLOAT16,
    "i32": TensorProto.INT32,
    "i8": TensorProto.INT8,
    "u8": TensorProto.UINT8,
}
OPSET, IR_VERSION, EXTENSIONS = 23, 11, "com.microsoft"
INT8_ACCURACY = 4  # lets MatMulNBits round the activations to 8 bits, its fastest way


def numpy_type(v: Value) -> Any:
    """Return the type of v's elements."""
    return helper.tensor_dtype_to_np_dtype(TYPES[v.type])


class Graph:
    """An ONNX graph in the making. Its tensors are names."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def node(self, op: str, *args: str, **attributes: Any) -> str:
        """Add an operation."""
        name = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, args, [name], **attributes))
        return name

    def constant(self, values: Any, dtype: Any = np.int64) -> str:
        """Add a constant."""
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def rules(self) -> Rules:
        """Return the rules that add to this graph."""
        node, constant = self.node, self.constant

        def direct(op: str, **attributes: Any) -> Callable[..., str]:
            return lambda v, *args: node(op, *args, **attributes)

        def layer_norm(v: Value, x: str, *affine: str) -> str:
            affine = affine or (constant(np.ones(v.dims[-1]), numpy_type(v)),)
            return node("LayerNormalization", x, *affine, epsilon=v.number)

        def slide(op: str, v: Value, x: str, *args: str, **attributes: Any) -> str:
            # The optimiser cancels the transposes between layers.
            attributes |= {"kernel_shape": [v.side] * 2, "strides": [v.stride] * 2, "pads": [v.margin] * 4}
            y = node(op, node("Transpose", x, perm=[0, 3, 1, 2]), *args, **attributes)
            return node("Transpose", y, perm=[0, 2, 3, 1])

        def conv(v: Value, x: str, filters: str, bias: str) -> str:
            return slide("Conv", v, x, node("Transpose", filters, perm=[3, 2, 0, 1]), bias, group=v.groups)

        def mean_pool(v: Value, x: str) -> str:
            return node("Flatten", node("GlobalAveragePool", node("Transpose", x, perm=[0, 3, 1, 2])))

        def scatter_sum(v: Value, rows: str, ids: str) -> str:
            # ScatterND's threads race on repeated ids, and lose updates.
            ids = node("Expand", node("Unsqueeze", ids, constant([1])), constant([1, v.dims[1]]))
            return node(
                "ScatterElements", constant(np.zeros(v.dims), numpy_type(v)), ids, rows, reduction="add"
            )

        return {
            "scalar": lambda v: constant(v.number, numpy_type(v)),
            "add": direct("Add"),
            "sub": direct("Sub"),
            "mul": direct("Mul"),
            "div": direct("Div"),
            "sqrt": direct("Sqrt"),
            "tanh": direct("Tanh"),
            "sigmoid": direct("Sigmoid"),
            "relu": direct("Relu"),
            "relu_grad": lambda v, gradient, y: node("Mul", gradient, node("Sign", y)),
            "gelu": direct("Gelu"),
            "softmax": direct("Softmax"),
            "row_mean": lambda v, x: node("ReduceMean", x, constant([-1])),
            "sum": lambda v, x: node("ReduceSum", x, constant(v.axes), keepdims=0),
            "arg_max": direct("ArgMax", axis=1, keepdims=0),
            "positive": lambda v, x: node("Sign", node("Relu", x)),
            "slice": lambda v, x: node("Slice", x, constant(v.axes), constant(np.add(v.axes, v.dims))),
            "pad": lambda v, x: node("Pad", x, constant([1] * 4)),
            "concat": direct("Concat", axis=1),
            "mean_square": lambda v, x: node("ReduceMean", node("Mul", x, x), keepdims=0),
            "reshape": lambda v, x: node("Reshape", x, constant(v.dims)),
            "transpose": lambda v, x: node("Transpose", x, perm=v.axes),
            "matmul": direct("MatMul"),
            "dense": direct("Gemm"),
            "rms_norm": lambda v, x, scale: node("RMSNormalization", x, scale, epsilon=v.number),
            "layer_norm": layer_norm,
            "attention": direct("Attention"),
            "conv": conv,
            "max_pool": functools.partial(slide, "MaxPool"),
            "mean_pool": mean_pool,
            "gather": direct("Gather"),
            "scatter_sum": scatter_sum,
        }

    def flash_attention(self, program: Program, v: Value, *operands: str) -> str:
        """Add MultiHeadAttention, which keeps its heads side by side. No operand is moved for it."""
        node, constant = self.node, self.constant
        batch, heads, length, size = v.dims
        if program.values[v.args[0]].op != "transpose":
            batch, heads = batch * heads, 1

        def swapped(x: str) -> str:
            return node("Transpose", x, perm=[0, 2, 1, 3]) if heads > 1 else x

        flat = constant([batch, length, heads * size])
        rows = [node("Reshape", swapped(x), flat) for x in operands]
        y = node("MultiHeadAttention", *rows, num_heads=heads, domain=EXTENSIONS)
        return swapped(node("Reshape", y, constant([batch, length, heads, size] if heads > 1 else v.dims)))

    def quantised_rules(self, program: Program) -> Rules:
        """Return the rules of quantised programs, with the operations that its optimiser would choose."""
        node, constant = self.node, self.constant

        def grid(v: Value) -> tuple[str, str]:
            return constant(v.step, np.float32), constant(v.zero, numpy_type(v))

        def integer_dense(v: Value, x: str, w: str, scales: str, bias: str) -> str:
            left, zeros = grid(program.values[v.args[0]]), constant(np.zeros(v.dims[1]), np.int8)
            return node(
                "QGemm", x, *left, w, scales, zeros, bias, *grid(v) if v.step else (), domain=EXTENSIONS
            )

        def integer_attention(v: Value, queries: str, keys: str, values: str) -> str:
            def product(x: str, y: str, step: float, zero: int) -> str:
                steps = constant(step, np.float32), constant(program.values[v.args[0]].step, np.float32)
                return node("MatMulIntegerToFloat", x, y, *steps, constant(zero, np.uint8), domain=EXTENSIONS)

            # Its fast kernels want the left operand unsigned.
            queries = node("BitwiseXor", node("Cast", queries, to=TensorProto.UINT8), constant(128, np.uint8))
            step, weights = program.values[v.args[0]].step, program.leaves("quantise")[0]
            keys = node("Transpose", keys, perm=[0, 1, 3, 2])
            scores = product(queries, keys, step / v.dims[-1] ** 0.5, 128)
            codes = node("QuantizeLinear", node("Softmax", scores), *grid(weights))
            return product(codes, values, weights.step, 0)

        def compressed_matmul(v: Value, x: str, codes: str, scales: str) -> str:
            width, groups = program.values[v.args[2]].dims
            codes = node("Reshape", codes, constant([width, groups, -1]))
            scales = node("Cast", scales, to=TensorProto.FLOAT)
            sizes = {"K": groups * GROUP_SIZE, "N": width, "bits": v.bits, "block_size": GROUP_SIZE}
            return node(
                "MatMulNBits", x, codes, scales, accuracy_level=INT8_ACCURACY, domain=EXTENSIONS, **sizes
            )

        return {
            "quantise": lambda v, x: node("QuantizeLinear", x, *grid(v)),
            "integer_attention": integer_attention,
            "integer_dense": integer_dense,
            "compressed_matmul": compressed_matmul,
        }


def start_session(program: Program, data: dict[int, Any], fed: dict[str, Value], flash: bool) -> Any:
    """Return a session that takes the leaves in fed, and gives the program's results."""
    graph = Graph()
    leaves = {v.id: name for name, v in fed.items()}
    leaves |= {leaf: graph.constant(x, x.dtype) for leaf, x in data.items() if leaf not in leaves}
    rules = {**graph.rules(), **graph.quantised_rules(program)}
    if flash:
        rules["attention"] = functools.partial(graph.flash_attention, program)
    names = program.translate(rules, leaves, program.results)

    def declare(name: str, v: Value) -> Any:
        return helper.make_tensor_value_info(name, TYPES[v.type], v.dims)

    inputs = [declare(name, v) for name, v in fed.items()]
    outputs = [declare(name, program.values[i]) for name, i in zip(names, program.results, strict=True)]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "workload", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET), helper.make_opsetid(EXTENSIONS, 1)],
        ir_version=IR_VERSION,
    )
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = CORES
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def flash(program: Program) -> Call:
    """Use the attention that transformer models are optimised to, which works in blocks."""
    return prepare(program, flash=True)


def prepare(program: Program, flash: bool = False) -> Call:
    """Bind two sets of buffers, so that each training step reads what the last one wrote."""
    data = {
        v.id: np.frombuffer(program.data[v.id], numpy_type(v)).reshape(v.dims)
        for v in program.leaves("input", "weight", "state")
    }
    fed = {f"x{v.id}": v for v in program.values if v.op == "input" or v.id in program.updates}
    session = start_session(program, data, fed, flash)
    result = program.values[program.output]
    output = np.empty(result.dims, numpy_type(result))
    other = data | {leaf: np.empty_like(data[leaf]) for leaf in program.updates}

    def bind(before: dict[int, Any], after: dict[int, Any]) -> Any:
        binding = session.io_binding()
        for name, v in fed.items():
            binding.bind_input(name, "cpu", 0, TYPES[v.type], v.dims, before[v.id].ctypes.data)
        written = [output, *[after[leaf] for leaf in program.updates]]
        for declared, x in zip(session.get_outputs(), written, strict=True):
            binding.bind_output(declared.name, "cpu", 0, TYPES[result.type], x.shape, x.ctypes.data)
        # A binding holds only addresses.
        return binding, written

    bindings = itertools.cycle([bind(data, other), bind(other, data)])

    def call() -> Any:
        binding, written = next(bindings)
        session.run_with_iobinding(binding)
        return written[0]

    return call
