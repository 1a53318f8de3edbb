"""A million items, a million users and 50 million events, beside a tenth of that, and a slate against FAISS.

Each size is imported, trained for one epoch, served and restarted. It needs 4 GB of disk and about twelve minutes.
"""

import json
import os
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from harness import build, run
from service import MOVIELENS, Server, serving

SIZES = (100_000, 1_000_000)
WIDTH = 64
SERVING_SECONDS = 20
# Both are bound by memory, whose speed varies on a shared machine, so they take turns.
ROUNDS = 5
ALONE = {"RAYON_NUM_THREADS": "1"}

Figures = dict[str, Any]


def faiss_ms(items: int) -> float:
    """A flat scan takes as long whatever the vectors are."""
    faiss.omp_set_num_threads(1)
    chance, index, times = np.random.default_rng(0), faiss.IndexFlatIP(WIDTH), []
    index.add(chance.standard_normal((items, WIDTH), dtype=np.float32))
    for query in chance.standard_normal((100, 1, WIDTH), dtype=np.float32):
        started = time.perf_counter()
        index.search(query, 10)
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times)


def train(forage: Path, directory: Path, *files: Path) -> Figures:
    trained = run(forage, "train", *files, "--dir", directory, "--epochs", 1, "--width", WIDTH, "--format", "json")
    report = trained.json()
    return {
        "train_seconds": trained.seconds,
        "train_mb": trained.peak_mb,
        "events_per_second": report["total_events"] / report["epoch_seconds"][0],
    }


def visit(server: Server, users: int) -> None:
    """Random users get a slate and click on it, so that the server also tunes."""
    client, chance, end = server.client(), random.Random(0), time.monotonic() + SERVING_SECONDS
    while time.monotonic() < end:
        user = chance.randrange(users)
        slate = client.call("POST", "/v1/recommend", {"user": user})
        client.call("POST", "/v1/events", [{"user": user, "item": chance.choice(slate["items"])["item"]}])


def serve(forage: Path, directory: Path, users: int) -> Figures:
    figures = {}
    for start in ("start_seconds", "restart_after_crash_seconds"):
        started = time.perf_counter()
        with serving(forage, directory, "--skip-after", "2s") as server:
            server.client().call("POST", "/v1/recommend", {"user": 0})
            figures[start] = time.perf_counter() - started
            visit(server, users)
            if start == "start_seconds":
                figures["serve_mb"] = server.memory_mb()
                server.process.kill()
            else:
                # Stopping saves the model, which is when memory is at its highest.
                figures["serve_peak_mb"] = server.stop()
    return figures


def measure(forage: Path, scale: Path, size: int) -> Figures:
    with tempfile.TemporaryDirectory() as name:
        folder, shop = Path(name), Path(name, "shop")
        run(sys.executable, Path(__file__).with_name("big_shop.py"), folder, size)
        imported = run(forage, "import", folder / "events.csv", "--items", folder / "items.csv", "--dir", shop)
        (folder / "events.csv").unlink()
        figures = {"import_seconds": imported.seconds, "import_mb": imported.peak_mb, **train(forage, shop)}
        figures["disk_mb"] = sum(file.stat().st_size for file in shop.rglob("*")) / 2**20
        os.sync()
        rounds = [
            (run(scale, shop, size, "slates", env=ALONE).json()["slate_ms"], faiss_ms(size)) for _ in range(ROUNDS)
        ]
        figures |= run(scale, shop, size, env=ALONE).json()
        figures["slate_ms"], figures["faiss_ms"] = map(statistics.median, zip(*rounds, strict=True))
        figures["ratio_by_round"] = [round(theirs / ours, 2) for ours, theirs in rounds]
        return figures | serve(forage, shop, size)


def main() -> None:
    forage, scale = build(), build("scale")
    results = {size: measure(forage, scale, size) for size in SIZES}
    with tempfile.TemporaryDirectory() as folder:
        runs = [train(forage, Path(folder, name), MOVIELENS) for name in "abc"]
        movielens = statistics.median(figures["events_per_second"] for figures in runs)
    for size, figures in results.items():
        print(f"{size} items:", json.dumps(figures))
    large = results[SIZES[-1]]
    summary = {
        "ratio": round(large["faiss_ms"] / large["slate_ms"], 2),
        "overlap": round(large["plain"]["overlap"], 4),
        "serve_peak_mb": round(large["serve_peak_mb"]),
        "restart_seconds": round(large["restart_after_crash_seconds"], 2),
        "train_mb": round(large["train_mb"]),
        "training_rate_against_movielens": round(large["events_per_second"] / movielens, 2),
    }
    print(json.dumps(summary))


if __name__ == "__main__":
    main()
