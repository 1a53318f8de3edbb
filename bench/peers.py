"""The libraries that a shop would pick to search a model's vectors, each tuned to a recall of .99 in the top 10."""

import statistics
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import scann
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

TOP = 10
RECALL = 0.99
# Probes, or the breadth of a graph search.
EFFORTS = sorted({round(1.2**step) for step in range(39)})
# How many of a quantised search's results are scored again exactly.
RESCORED = (30, 100, 300, 1000)
# The most vectors that an index's clusters are fitted to.
SAMPLE = 170_000

Matrix = NDArray[np.float32]
# From a matrix with one query, to its items.
Search = Callable[[Matrix], Any]


@dataclass
class Peer:
    name: str
    search: Search
    # The same call with next to nothing to search. That is the cost of calling from Python, and is not counted.
    idle: Search

    def milliseconds(self, queries: Matrix) -> float:
        return median_ms(self.search, queries) - median_ms(self.idle, queries)

    def reaches_recall(self, queries: Matrix, truth: NDArray[np.int64]) -> bool:
        missed = 0
        for query, best in zip(queries[:, None], truth, strict=True):
            missed += len(set(best.tolist()) - set(self.search(query).tolist()))
            if missed > (1 - RECALL) * truth.size:
                return False
        return True


def median_ms(search: Search, queries: Matrix) -> float:
    times = []
    for query in queries[:, None]:
        started = time.perf_counter()
        search(query)
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times)


def with_column(rows: Matrix, column: Matrix | float) -> Matrix:
    """A bias becomes part of a product as one more column. Zeros then pad the rows to a width that SIMD code likes."""
    wide = np.zeros((len(rows), (rows.shape[1] + 1) // 8 * 8 + 8), np.float32)
    wide[:, : rows.shape[1]], wide[:, rows.shape[1]] = rows, column
    return wide


def flat(vectors: Matrix) -> faiss.Index:
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    return index


def faiss_index(recipe: str, vectors: Matrix, folder: Path) -> faiss.Index:
    file, metric = folder / f"{recipe}.faiss", faiss.METRIC_INNER_PRODUCT
    if not file.exists():
        if recipe.startswith("HNSW"):
            # A graph on products strands most items. Among vectors of one length, the nearest has the highest product.
            squares = np.square(vectors).sum(axis=1)
            vectors, metric = np.column_stack([vectors[:, :-1], np.sqrt(squares.max() - squares)]), faiss.METRIC_L2
        index = faiss.index_factory(vectors.shape[1], recipe, metric)
        index.train(vectors[:: max(1, len(vectors) // SAMPLE)])
        index.add(vectors)
        faiss.write_index(index, str(file))
    return faiss.read_index(str(file))


def faiss_peers(vectors: Matrix, folder: Path) -> Iterator[list[Peer]]:
    """For each kind of index, its settings from the least effort to the most."""

    def peer(name: str, index: faiss.Index, parameters: faiss.SearchParameters | None) -> Peer:
        def search(searched: faiss.Index, given: faiss.SearchParameters | None, query: Matrix) -> NDArray[np.int64]:
            found: NDArray[np.int64] = searched.search(query, TOP, params=given)[1][0]
            return found

        return Peer(f"FAISS {name}", partial(search, index, parameters), partial(search, flat(vectors[:TOP]), None))

    root = 2 ** round(np.log2(len(vectors)) / 2)
    probes = {effort: faiss.SearchParametersIVF(nprobe=effort) for effort in EFFORTS}
    for recipe in (f"IVF{root},Flat", f"IVF{4 * root},Flat"):
        index = faiss_index(recipe, vectors, folder)
        yield [peer(f"{recipe}, {effort} probes", index, probes[effort]) for effort in EFFORTS]
    index = faiss_index("HNSW16", vectors, folder)
    yield [peer(f"HNSW16, efSearch {effort}", index, faiss.SearchParametersHNSW(efSearch=effort)) for effort in EFFORTS]
    recipe = f"IVF{root},PQ{vectors.shape[1] // 2}x4fsr,RFlat"
    index = faiss_index(recipe, vectors, folder)
    for rescored in RESCORED:
        refined = partial(faiss.IndexRefineSearchParameters, k_factor=rescored / TOP)
        yield [
            peer(f"{recipe}, {effort} probes, {rescored} rescored", index, refined(base_index_params=probes[effort]))
            for effort in EFFORTS
        ]


def scann_peers(vectors: Matrix, folder: Path) -> Iterator[list[Peer]]:
    """Set up as its manual advises for a data set of this size."""
    library, saved = scann.scann_ops_pybind, folder / "scann"
    if not saved.exists():
        tree = library.builder(vectors, TOP, "dot_product").tree(2 * round(len(vectors) ** 0.5), 100, SAMPLE)
        searcher = tree.score_ah(2, anisotropic_quantization_threshold=0.2).reorder(100).build()
        saved.mkdir()
        searcher.serialize(str(saved))
    searcher = library.load_searcher(str(saved))
    idle = library.builder(vectors[:TOP], TOP, "dot_product").score_brute_force().build()

    def peer(rescored: int, leaves: int) -> Peer:
        name = f"ScaNN, {leaves} leaves, {rescored} rescored"
        return Peer(
            name,
            lambda query: searcher.search(query[0], TOP, rescored, leaves)[0],
            lambda query: idle.search(query[0])[0],
        )

    for rescored in RESCORED:
        yield [peer(rescored, leaves) for leaves in EFFORTS]


def tuned(vectors: Matrix, queries: Matrix, folder: Path) -> list[Peer]:
    """Each index that can reach the recall on these queries, at the least effort that does. `folder` keeps them."""
    families = [*faiss_peers(vectors, folder), *scann_peers(vectors, folder)]
    truth = flat(vectors).search(queries, TOP)[1]
    with threadpool_limits(1):
        least = (bisect_left(family, True, key=lambda peer: peer.reaches_recall(queries, truth)) for family in families)
        return [family[at] for family, at in zip(families, least, strict=True) if at < len(family)]
