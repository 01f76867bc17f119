"""A workload's program, as package bench/internal/workload defines it."""

import mmap
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()

GROUP_SIZE = 32  # of compressed weights

# A rule takes a Value and then its operands.
Rules = Mapping[str, Callable[..., Any]]

# A call runs the program on the inputs' current data, and returns the output as a NumPy array.
Call = Callable[[], Any]

# The rules that every array library writes alike.
ARRAY_RULES: Rules = {
    "scalar": lambda v: v.number,
    "add": lambda v, x, y: x + y,
    "sub": lambda v, x, y: x - y,
    "mul": lambda v, x, y: x * y,
    "div": lambda v, x, y: x / y,
    "matmul": lambda v, x, y: x @ y,
    "reshape": lambda v, x: x.reshape(v.dims),
    "row_mean": lambda v, x: x.mean(-1, keepdims=True),
    "sum": lambda v, x: x.sum(v.axes[0]),
    "arg_max": lambda v, x: x.argmax(-1),
    "slice": lambda v, x: x[v.axes[0] : v.axes[0] + v.dims[0], v.axes[1] : v.axes[1] + v.dims[1]],
    "mean_pool": lambda v, x: x.mean((1, 2)),
    "mean_square": lambda v, x: (x * x).mean(),
}


@dataclass
class Value:
    """One tensor of a program."""

    id: int
    op: str
    type: str
    dims: list[int]
    args: list[int]
    axes: list[int]
    number: float
    plain: int | None
    step: float
    zero: int
    bits: int
    side: int
    stride: int
    groups: int

    @property
    def margin(self) -> int:
        """The padding on each side of the images that a window slides over."""
        return (self.side - 1) // 2


class Program:
    """A list of values, with the data of its leaves."""

    def __init__(self, job: Mapping[str, Any], folder: Path) -> None:
        fields = job["Program"]
        self.libraries: list[str] = job["Libraries"] or []
        self.values = [
            Value(
                v["ID"],
                v["Op"],
                v["Type"],
                v["Dims"] or [],
                v["Args"] or [],
                v["Axes"] or [],
                v["Number"],
                v["Plain"],
                v["Step"],
                v["Zero"],
                v["Bits"],
                v["Side"],
                v["Stride"],
                v["Groups"],
            )
            for v in fields["Values"]
        ]
        self.output: int = fields["Output"]
        self.updates: dict[int, int] = {u["Leaf"]: u["Next"] for u in fields["Updates"] or []}
        self.results = [self.output, *self.updates.values()]
        self.adam: Mapping[str, float] = fields["Adam"]
        self.data = {int(path.stem): read_aligned(path) for path in folder.glob("*.bin")}

    def leaves(self, *ops: str) -> list[Value]:
        """Return the values that have one of the operations."""
        return [v for v in self.values if v.op in ops]

    def translate(self, rules: Rules, leaves: Mapping[int, Any], results: Sequence[int]) -> list[Any]:
        """Apply the rules once to each value that the results need, and return the results."""
        done = dict(leaves)

        def visit(v: Value) -> Any:
            if v.op not in rules and v.plain is not None:
                return visit(self.values[v.plain])
            if v.id not in done:
                if v.op not in rules:
                    raise NotImplementedError(f"the benchmark has no {v.op} for this engine")
                done[v.id] = rules[v.op](v, *[visit(self.values[arg]) for arg in v.args])
            return done[v.id]

        return [visit(self.values[result]) for result in results]


def read_aligned(path: Path) -> mmap.mmap:
    """Read a file into whole pages, which every peer can use without a copy."""
    memory = mmap.mmap(-1, path.stat().st_size, access=mmap.ACCESS_COPY)
    with path.open("rb") as file:
        file.readinto(memory)
    return memory
