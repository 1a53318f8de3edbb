"""An epoch on MovieLens-1M: Forage against the PyTorch yardstick, with the same model, loss and number of steps."""

import csv
import gzip
import json
import statistics
import sys
import tempfile

from harness import DATA, YARDSTICKS, build, run

EVENTS = DATA / "ml-1m" / "events.csv.gz"
EPOCHS, THREADS = 3, 2
# The yardstick's steps are 64 windows of up to 100 targets.
WINDOW, WINDOWS_PER_STEP = 100, 64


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


def torch_epochs() -> list[float]:
    peer = run(sys.executable, YARDSTICKS / "torch_gru.py", EVENTS, "--epochs", EPOCHS, "--threads", THREADS)
    return [json.loads(line)["seconds"] for line in peer.stdout.splitlines()]


def main() -> None:
    epochs = {**forage_epochs(training_histories()), "torch_gru": torch_epochs()}
    for name, seconds in epochs.items():
        print(f"{name:>9}: " + ", ".join(f"{each:.2f} s" for each in seconds))
    medians = {name: round(statistics.median(seconds), 3) for name, seconds in epochs.items()}
    ratio = round(medians["torch_gru"] / medians["gru"], 2)
    print(json.dumps({"threads": THREADS, "epoch_seconds": medians, "ratio": ratio}))


if __name__ == "__main__":
    main()
