"""Recommendations and events a second through HTTP on MovieLens-1M, with the load generator on the same cores.

Each connection sends its next request when the last is answered. Every part starts from a fresh copy of one trained
directory, and lets the server load its users first. The rates over HTTP and in process are each the median of rounds
that take turns, since a shared machine's speed drifts.
"""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harness import build, run
from service import Server, serving, train_movielens

SECONDS = 5
ROUNDS = 3
WARM_UP_SECONDS = 2
CONNECTIONS = 8
# With fewer, the cores are idle now and then, which they never are in process.
SATURATING = 12
EVENT_CONNECTIONS = 64
# Between the batches of 100 that arrive during training.
EVENT_PAUSE_MS = 100

Figures = dict[str, Any]


def recommendations(load: Path, server: Server, connections: int = CONNECTIONS) -> Figures:
    figures = run(load, "recommend", server.port, connections, SECONDS).json()
    return {**figures, "memory_mb": round(server.memory_mb())}


def saturated(load: Path, server: Server) -> Figures:
    return recommendations(load, server, SATURATING)


def in_process(load: Path, trained: Path) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(trained, Path(folder, "copy"))
        return run(load, "engine", copy, len(os.sched_getaffinity(0)), SECONDS).json()


def events(load: Path, server: Server) -> Figures:
    client = server.client()
    before = client.call("GET", "/v1/status")["events"]
    figures = run(load, "events", server.port, EVENT_CONNECTIONS, SECONDS).json()
    if (stored := client.call("GET", "/v1/status")["events"] - before) != figures["count"]:
        raise RuntimeError(f"{figures['count']} events were acknowledged, and {stored} stored")
    return figures


def while_training(load: Path, server: Server) -> Figures:
    client = server.client()
    client.call("POST", "/v1/train")
    with ThreadPoolExecutor() as pool:
        feed = pool.submit(run, load, "events", server.port, 1, SECONDS + 1, EVENT_PAUSE_MS)
        time.sleep(0.5)
        figures = recommendations(load, server)
        if not client.call("GET", "/v1/status")["training"]:
            raise RuntimeError("the training ended before the load did")
        return {**figures, "events_per_second": feed.result().json()["per_second"]}


def measure(forage: Path, load: Path, trained: Path, part: Callable[[Path, Server], Figures]) -> Figures:
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(forage, shutil.copytree(trained, Path(folder, "copy"))) as server,
    ):
        time.sleep(WARM_UP_SECONDS)
        return part(load, server)


def main() -> None:
    forage, load = build(), build("load")
    with tempfile.TemporaryDirectory() as folder:
        trained = Path(folder)
        train_movielens(forage, trained)
        parts = {
            part.__name__: measure(forage, load, trained, part) for part in (recommendations, while_training, events)
        }
        rounds = [(measure(forage, load, trained, saturated), in_process(load, trained)) for _ in range(ROUNDS)]
    print("share in each round:", *(round(http["per_second"] / own["per_second"], 2) for http, own in rounds))
    for name, runs in zip(("saturated", "in_process"), zip(*rounds, strict=True), strict=True):
        parts[name] = sorted(runs, key=lambda figures: figures["per_second"])[ROUNDS // 2]
    for name, figures in parts.items():
        print(f"{name:<16}", *(f"{key} {round(value, 2)}" for key, value in figures.items()), sep="  ")
    served = parts["saturated"]
    summary = {
        "per_second": served["per_second"],
        "p99_ms": round(served["p99_ms"], 2),
        "in_process_per_second": parts["in_process"]["per_second"],
        "share_of_in_process": round(served["per_second"] / parts["in_process"]["per_second"], 2),
        "training_p99_ms": round(parts["while_training"]["p99_ms"], 2),
        "events_per_second": parts["events"]["per_second"],
    }
    print(json.dumps(summary))


if __name__ == "__main__":
    main()
