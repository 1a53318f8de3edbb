"""Training beside the PyTorch yardstick on MovieLens-1M, and its memory as a made-up log grows tenfold.

`ratio` compares an epoch with the same model, loss and number of steps. `accuracy_ratio` compares the time to reach the
yardstick's final HR@10, where Forage has its defaults and the fewest epochs that get there.
"""

import argparse
import csv
import gzip
import itertools
import json
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from harness import DATA, YARDSTICKS, build, run

EVENTS = DATA / "ml-1m" / "events.csv.gz"
EPOCHS, THREADS = 3, 2
# The yardstick's steps are 64 windows of up to 100 targets.
WINDOW, WINDOWS_PER_STEP = 100, 64
ITEMS = 100_000


def training_histories() -> list[list[int]]:
    """What the yardstick trains on: all but each user's last two events."""
    numbers: dict[str, int] = {}
    histories: dict[str, list[int]] = {}
    with gzip.open(EVENTS, "rt") as file:
        for row in csv.DictReader(file):
            histories.setdefault(row["user"], []).append(numbers.setdefault(row["item"], len(numbers)))
    return [history[:-2] for history in histories.values()]


def forage_epochs(histories: list[list[int]]) -> dict[str, list[float]]:
    """Each encoder's epoch times."""
    program = build(example="epoch")
    windows = sum(len(range(len(history), 1, -WINDOW)) for history in histories)
    batch = sum(map(len, histories)) * WINDOWS_PER_STEP // windows
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump(histories, file)
        file.flush()
        threads = {"RAYON_NUM_THREADS": str(THREADS)}
        return {
            encoder: run(program, file.name, EPOCHS, batch, encoder, env=threads).json()["epoch_seconds"]
            for encoder in ("gru", "tcn", "hrnn")
        }


def race() -> dict[str, Any]:
    """Both sides' times are of their epochs alone. Forage's whole run, with reading and ranking, is beside them."""
    peer = run(sys.executable, YARDSTICKS / "torch_gru.py", EVENTS, "--threads", THREADS)
    theirs, goal = [json.loads(line)["seconds"] for line in peer.stdout.splitlines()], peer.json()["hr@10"]
    epochs = {**forage_epochs(training_histories()), "torch_gru": theirs}
    medians = {name: round(statistics.median(seconds), 3) for name, seconds in epochs.items()}
    for count in itertools.count(1):
        ours = run(build(), "evaluate", EVENTS, "--epochs", count, "--threads", THREADS, "--format", "json")
        reached, seconds = ours.json()["methods"][0]["hr"], sum(ours.json()["training"]["model"]["epoch_seconds"])
        print(f"{count} epochs: HR@10 {reached:.3f} in {seconds:.1f} s, against {goal:.3f} in {sum(theirs):.0f} s")
        if reached >= goal or count == len(theirs):
            break
    return {
        "epoch_seconds": medians,
        "ratio": round(medians["torch_gru"] / medians["gru"], 2),
        "accuracy_ratio": round(sum(theirs) / seconds, 1) if reached >= goal else None,
        "whole_run_seconds": round(ours.seconds, 1),
    }


def memory() -> dict[str, Any]:
    """A quick training reads every event of its log, and learns from a sample."""
    forage, peaks = build(), []
    for users in (ITEMS, 10 * ITEMS):
        with tempfile.TemporaryDirectory() as folder:
            run(sys.executable, Path(__file__).with_name("big_shop.py"), folder, ITEMS, 1, users)
            run(forage, "import", f"{folder}/events.csv", "--items", f"{folder}/items.csv", "--dir", f"{folder}/shop")
            peaks.append(round(run(forage, "train", "--dir", f"{folder}/shop", "--effort", "quick").peak_mb))
    return {"train_mb": peaks, "memory_ratio": round(peaks[1] / peaks[0], 2)}


def main() -> None:
    parts = {"race": race, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    results = [parts[name]() for name in parser.parse_args().only]
    print(json.dumps({"threads": THREADS} | {key: value for result in results for key, value in result.items()}))


if __name__ == "__main__":
    main()
