"""Time the algorithms of examples/graph in NetworKit, igraph and SciPy.

go run ./examples/graph -graph roads -vertices 1000000 -save roads.txt
python bench/peers/graph_algorithms.py roads.txt

The file lists each edge both ways. As in the example, searches start from the vertex with the
most edges, PageRank takes 20 steps, and building a library's graph is not timed.
"""

import argparse
import math
import time
from collections.abc import Callable
from typing import Any

import igraph
import networkit
import numpy as np
import scipy.sparse
from scipy.sparse import csgraph

STEPS = 20
Runs = dict[str, Callable[[], object]]


def in_networkit(matrix: Any, source: int) -> Runs:
    upper = scipy.sparse.triu(matrix).tocoo()
    ends = (upper.row.astype(np.uint64), upper.col.astype(np.uint64))
    plain = networkit.GraphFromCoo(ends, n=matrix.shape[0])
    weighted = networkit.GraphFromCoo((upper.data, ends), n=matrix.shape[0], weighted=True)

    def pagerank() -> object:
        ranks = networkit.centrality.PageRank(plain, tol=0)
        ranks.maxIterations = STEPS
        return ranks.run()

    return {
        "pagerank": pagerank,
        "bfs": lambda: networkit.distance.BFS(plain, source, storePaths=False).run(),
        "paths": lambda: networkit.distance.Dijkstra(weighted, source, storePaths=False).run(),
        "components": lambda: networkit.components.ConnectedComponents(plain).run(),
    }


def in_igraph(matrix: Any, source: int) -> Runs:
    upper = scipy.sparse.triu(matrix).tocoo()
    graph = igraph.Graph(n=matrix.shape[0], edges=np.column_stack((upper.row, upper.col)))
    lengths = upper.data.tolist()
    return {
        "bfs": lambda: graph.distances(source),
        "paths": lambda: graph.distances(source, weights=lengths),
        "components": graph.connected_components,
        "betweenness": lambda: graph.betweenness(sources=[source]),
    }


def in_scipy(matrix: Any, source: int) -> Runs:
    narrow, x = matrix.astype(np.float32), np.ones(matrix.shape[0], np.float32)
    return {
        "pagerank": lambda: [narrow @ x for _ in range(STEPS)],  # only its products
        "bfs": lambda: csgraph.breadth_first_order(matrix, source),
        "paths": lambda: csgraph.dijkstra(matrix, indices=source),
        "components": lambda: csgraph.connected_components(matrix, connection="strong"),
    }


def fastest(run: Callable[[], object], runs: int) -> float:
    best = math.inf
    for _ in range(runs):
        start = time.perf_counter()
        run()
        best = min(best, time.perf_counter() - start)
    return best


def main() -> None:
    libraries = {"networkit": in_networkit, "igraph": in_igraph, "scipy": in_scipy}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="what examples/graph has saved")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--libraries", nargs="+", choices=libraries, default=libraries)
    args = parser.parse_args()
    starts, ends, lengths = np.loadtxt(args.file, np.int32, unpack=True)
    size = int(starts.max()) + 1
    matrix = scipy.sparse.csr_array((lengths.astype(np.float64), (starts, ends)), (size, size))
    source = int(np.argmax(np.diff(matrix.indptr)))
    for library in args.libraries:
        for name, run in libraries[library](matrix, source).items():
            print(f"{library:10} {name:12} {1e3 * fastest(run, args.runs):10.2f} ms", flush=True)


if __name__ == "__main__":
    main()
