"""A million items and users and 50 million events, beside a tenth of that, against libraries that search vectors.

Each size is imported, trained for one epoch, raced, served and restarted. A third shop has weak clusters. It needs 7 GB
of disk and about twenty minutes, most of which `--keep` saves on later runs.
"""

import argparse
import json
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import peers
from harness import build, run
from implicit.cpu.topk import topk
from safetensors.numpy import load_file
from service import Server, serving
from threadpoolctl import threadpool_limits

# The number of items, and of the facets that group them.
SHOPS = {"small": (100_000, 1), "weak": (60_000, 3), "large": (1_000_000, 1)}
WIDTH = 64
SERVING_SECONDS = 20
# The speed of memory varies on a shared machine, so the rivals take turns.
ROUNDS = 5
BATCH = 4096
FILTERS = {
    "plain": None,
    "half": "price < 100",
    "category": "category = 'category-7'",
    "narrow": "price = 7 AND brand < 'brand-2'",
}

Figures = dict[str, Any]


class Driver:
    """An engine in a process of its own, which `drivers/examples/scale.rs` describes."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process

    def ask(self, command: str, *arguments: object) -> Figures:
        assert self.process.stdin and self.process.stdout
        print(command, *arguments, file=self.process.stdin, flush=True)
        reply: Figures = json.loads(self.process.stdout.readline())
        return reply

    def cpu_seconds(self) -> float:
        # Linux's number for another process's CPU clock.
        return time.clock_gettime(~self.process.pid << 3 | 2)


def prepare(forage: Path, folder: Path, size: int, facets: int) -> Figures:
    """Makes, imports and trains a shop, unless an earlier run has."""
    shop, done = folder / "shop", folder / "prepared.json"
    if not done.exists():
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "peers").mkdir(parents=True)
        run(sys.executable, Path(__file__).with_name("big_shop.py"), folder, size, facets)
        imported = run(forage, "import", folder / "events.csv", "--items", folder / "items.csv", "--dir", shop)
        (folder / "events.csv").unlink()
        trained = run(forage, "train", "--dir", shop, "--epochs", 1, "--width", WIDTH, "--format", "json")
        figures = {
            "import_seconds": imported.seconds,
            "import_mb": imported.peak_mb,
            "epoch_seconds": trained.json()["epoch_seconds"][0],
            "train_mb": trained.peak_mb,
            "disk_mb": sum(file.stat().st_size for file in shop.rglob("*")) / 2**20,
        }
        done.write_text(json.dumps(figures))
    kept: Figures = json.loads(done.read_text())
    return kept


def race_slates(driver: Driver, vectors: peers.Matrix, states: peers.Matrix, folder: Path) -> Figures:
    """A whole tracked slate for a user whose state is cached, against the peer's top 10 for the same state."""
    rivals = peers.tuned(vectors, states, folder)
    with threadpool_limits(1):
        times = {rival.name: rival.milliseconds(states) for rival in rivals}
        best = min(rivals, key=lambda rival: times[rival.name])
        first = driver.ask("slates")["ms"]
        rounds = [(driver.ask("slates")["ms"], best.milliseconds(states)) for _ in range(ROUNDS)]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    return {
        "first_slate_ms": first,
        "slate_ms": ours,
        "peer": best.name,
        "peer_ms": theirs,
        "peers_ms": times,
        "index_ratio": theirs / ours,
        "index_ratio_by_round": [round(theirs / ours, 2) for ours, theirs in rounds],
    }


def race_batches(driver: Driver, vectors: peers.Matrix, states: peers.Matrix) -> Figures:
    """On all cores. Forage starts from ids, and reads and encodes the histories. The peers are given the states."""

    def a_user(work: Callable[[], object], users: int, cpu: Callable[[], float]) -> tuple[float, float]:
        before = time.perf_counter(), cpu()
        work()
        return 1000 * (time.perf_counter() - before[0]) / users, 1000 * (cpu() - before[1]) / users

    items, queries = (np.ascontiguousarray(table[:, : WIDTH + 1]) for table in (vectors, states))
    exact, times = peers.flat(items), dict[str, list[tuple[float, float]]](forage=[], faiss=[], implicit=[])
    for first in range(0, 3 * BATCH, BATCH):
        times["forage"].append(a_user(partial(driver.ask, "batch", first, BATCH), BATCH, driver.cpu_seconds))
        times["faiss"].append(a_user(partial(exact.search, queries, peers.TOP), len(queries), time.process_time))
        # As its manual asks, since it has threads of its own.
        with threadpool_limits(1, "blas"):
            times["implicit"].append(a_user(partial(topk, items, queries, peers.TOP), len(queries), time.process_time))
    wall, cpu = ({name: statistics.median(one[at] for one in runs) for name, runs in times.items()} for at in (0, 1))
    return {
        "batch_ms": wall,
        "batch_cpu_ms": cpu,
        "batch_ratio": min(wall["faiss"], wall["implicit"]) / wall["forage"],
        "batch_cpu_ratio": min(cpu["faiss"], cpu["implicit"]) / cpu["forage"],
    }


def race(scale: Path, shop: Path, size: int, indexes: Path) -> Figures:
    file = next((shop / "models").glob("*.safetensors"))
    tensors = load_file(file)
    vectors = peers.with_column(tensors["item.vectors"], tensors["item.biases"])
    with subprocess.Popen(
        [scale, shop, str(size)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        driver = Driver(process)
        figures: Figures = {"before_answers_ms": [driver.ask("slates", '{"track":false}')["ms"] for _ in range(2)][1]}
        driver.ask("answer")
        states = peers.with_column(np.array(driver.ask("states", file)["states"], np.float32), 1.0)
        figures |= race_slates(driver, vectors, states, indexes) | race_batches(driver, vectors, states)
        for name, condition in FILTERS.items():
            request = json.dumps({"filter": condition})
            figures[name] = driver.ask("slates", request) | driver.ask("overlap", request)
        return figures | driver.ask("changes")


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SHOPS, default=list(SHOPS))
    parser.add_argument("--keep", type=Path, help="a folder in which trained shops and the peers' indexes stay")
    parser.add_argument("--no-server", action="store_true", help="leave out the start, restart and memory of a server")
    options, forage, scale, results = parser.parse_args(), build(), build("scale"), {}
    for name in options.only:
        size, facets = SHOPS[name]
        with tempfile.TemporaryDirectory() as scratch:
            folder = (options.keep or Path(scratch)) / name
            figures = prepare(forage, folder, size, facets)
            shop = shutil.copytree(folder / "shop", Path(scratch, "copy"))
            # Linux starts a child's peak memory at its parent's, so the peers' indexes stay out of this process.
            with ProcessPoolExecutor(1) as apart:
                figures |= apart.submit(race, scale, shop, size, folder / "peers").result()
            results[name] = figures if options.no_server else figures | serve(forage, shop, size)
        print(f"{name}:", json.dumps(results[name]), flush=True)

    def headline(figures: Figures) -> Figures:
        overlap = min(figures[name]["overlap"] for name in FILTERS)
        return {
            "index_ratio": round(figures["index_ratio"], 2),
            "overlap": round(overlap, 4),
            "batch_ratio": round(figures["batch_ratio"], 2),
        }

    *others, last = results
    summary = headline(results[last])
    print(
        json.dumps({"ratio": summary["index_ratio"], **summary, **{name: headline(results[name]) for name in others}})
    )


if __name__ == "__main__":
    main()
