"""Visits, recommendations and events a second through HTTP, with the load generator on the same cores.

A visit is a slate, a click and the next slate, in a made-up shop of 100,000 items and as many users, which is far more
than the server caches. The server learns meanwhile. The other parts use MovieLens-1M, whose users are all cached.

Each connection sends its next request when the last is answered, and every part starts from a fresh copy of a trained
directory.
"""

import argparse
import itertools
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import big_shop
from harness import build, run
from service import Server, serving, train_movielens

SECONDS = 5
WARM_UP_SECONDS = 2
SHOP = 100_000
VISITS_SECONDS, VISITS_WARM_UP_SECONDS = 20, 10
CONNECTIONS = 8
EVENT_CONNECTIONS = 64
# Between the batches of 100 that arrive during training.
EVENT_PAUSE_MS = 100

Figures = dict[str, Any]


def recommendations(load: Path, server: Server) -> Figures:
    figures = run(load, "recommend", server.port, CONNECTIONS, SECONDS).json()
    return {**figures, "memory_mb": round(server.memory_mb())}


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


def visits(load: Path, server: Server) -> Figures:
    # A new click model goes over the catalogue far more often than one that has seen some traffic.
    run(load, "visits", server.port, CONNECTIONS, VISITS_WARM_UP_SECONDS, SHOP)
    figures = run(load, "visits", server.port, CONNECTIONS, VISITS_SECONDS, SHOP).json()
    status = server.client().call("GET", "/v1/status")
    return {**figures, "trials": status["trials"], "memory_mb": round(server.memory_mb())}


def measure(forage: Path, load: Path, trained: Path, part: Callable[[Path, Server], Figures]) -> Figures:
    # Skips are learned from within the run, as they would be in a longer one.
    options = ("--skip-after", "2s") if part is visits else ()
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(forage, shutil.copytree(trained, Path(folder, "copy")), *options) as server,
    ):
        os.sync()
        time.sleep(WARM_UP_SECONDS)
        return part(load, server)


def train(forage: Path, folder: Path) -> None:
    if not (folder / "movielens").exists():
        folder.mkdir(parents=True, exist_ok=True)
        big_shop.write(folder, SHOP)
        files = (folder / "events.csv", "--items", folder / "items.csv")
        run(forage, "train", *files, "--dir", folder / "shop", "--epochs", 1, "--width", 64)
        train_movielens(forage, folder / "movielens")


def main() -> None:
    parts = {part.__name__: part for part in (visits, recommendations, while_training, events)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--beside", type=Path, help="another build of forage, to take turns with")
    parser.add_argument("--keep", type=Path, help="a folder in which the trained directories stay")
    options, load = parser.parse_args(), build("load")
    builds = {"ours": build()} | ({"beside": options.beside} if options.beside else {})
    results: dict[str, Figures] = {name: {} for name in builds}
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        for name, forage in builds.items():
            train(forage, folder / name)
        for part, (name, forage) in itertools.product(options.only, builds.items()):
            trained = folder / name / ("shop" if part == "visits" else "movielens")
            results[name][part] = figures = measure(forage, load, trained, parts[part])
            print(f"{part:<16}{name:<8}", *(f"{key} {round(value, 2)}" for key, value in figures.items()), sep="  ")
    ours, first = results["ours"], options.only[0]
    summary = {"per_second": ours[first]["per_second"], "p99_ms": round(ours[first]["p99_ms"], 2)}
    summary |= {f"{part}_per_second": figures["per_second"] for part, figures in ours.items()}
    for part, theirs in results.get("beside", {}).items():
        summary[f"{part}_ratio"] = round(ours[part]["per_second"] / theirs["per_second"], 2)
    print(json.dumps(summary))


if __name__ == "__main__":
    main()
