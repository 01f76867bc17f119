"""Times SciPy and PyTorch on the products of BenchmarkMatMul in graphcompiler/sparse."""

import operator
import timeit
import warnings
from functools import partial

import numpy as np
import scipy.sparse  # type: ignore[import-untyped, import-not-found, unused-ignore]
import torch

SIZES = [(10_000, 100_000, width) for width in (1, 16, 128)] + [(100_000, 2_000_000, w) for w in (1, 64)]


def main() -> None:
    warnings.simplefilter("ignore")
    random = np.random.default_rng(0)
    for rows, entries, width in SIZES:
        skewed = random.random(entries) * random.random(entries) * rows
        places = np.stack([skewed, random.integers(0, rows, entries)]).astype("i4")
        values = random.random(entries, dtype="f4")
        x = random.random((rows, width) if width > 1 else rows, dtype="f4")
        coo = scipy.sparse.coo_array((values, tuple(places)), (rows, rows))
        csr = coo.tocsr()
        parts = map(torch.from_numpy, (csr.indptr, csr.indices, csr.data))
        products = {
            "scipy csr": (csr, x),
            "scipy coo": (coo, x),
            "torch csr": (torch.sparse_csr_tensor(*parts, csr.shape), torch.from_numpy(x)),
            "torch coo": (torch.sparse_coo_tensor(places, values, csr.shape), torch.from_numpy(x)),
        }
        for name, operands in products.items():
            times = timeit.repeat(partial(operator.matmul, *operands), number=1, repeat=6_000_000 // entries)
            print(f"rows={rows},entries={entries},width={width} {name} {min(times) * 1e6:.0f} µs")


if __name__ == "__main__":
    main()
