"""C libraries, through ctypes."""

import ctypes
import mmap
from collections.abc import Callable
from pathlib import Path
from typing import Any

Pointer = ctypes.c_void_p


class Library:
    """A shared library whose functions' names have a prefix. Pointers and sizes are passed as Pointer."""

    def __init__(self, name: str, prefix: str, folders: list[str]) -> None:
        found = [path for folder in folders for path in sorted(Path(folder).glob(f"lib{name}.*"))]
        try:
            self.handle = ctypes.CDLL(str(found[0]) if found else f"lib{name}.so")
        except OSError as error:
            raise ImportError(f"{error}, given the -libraries {folders}") from error
        self.prefix = prefix

    def function(self, name: str, result: Any = ctypes.c_int) -> Callable[..., Any]:
        """Return a function, given its result's type."""
        function = self.handle[self.prefix + name]
        function.restype = result
        return function


def address(memory: mmap.mmap) -> Pointer:
    """Return where some memory starts."""
    return Pointer(ctypes.addressof(ctypes.c_char.from_buffer(memory)))
