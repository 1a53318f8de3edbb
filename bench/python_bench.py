"""From Python, on MovieLens-1M: what a call adds to a recommendation, and top 10 for all users against RecTools."""

import json
import logging
import statistics
import time
import warnings
from collections.abc import Callable, Sized
from pathlib import Path

import pandas as pd
from harness import DATA, build, install_wheel, run

THREADS, REPEATS, N = 2, 3, 10
CALLED_USERS, CALL_ROUNDS = 500, 9


def seconds_for(rows: int, recommend: Callable[[], Sized]) -> float:
    started = time.perf_counter()
    found = len(recommend())
    seconds = time.perf_counter() - started
    assert found == rows, f"{found} rows, not {rows}"
    return seconds


def call_microseconds(dir: Path, program: Path) -> dict[str, list[float]]:
    """Each round's mean for the same requests from Rust and from Python. A first round fills the engine's cache."""
    from forage import Recommender

    recommender, users = Recommender.open(dir), [str(user) for user in range(1, CALLED_USERS + 1)]

    def python_round() -> float:
        return seconds_for(len(users), lambda: [recommender.recommend(user).items for user in users]) * 1e6 / len(users)

    rounds: dict[str, list[float]] = {"rust": [], "python": []}
    for _ in range(REPEATS):
        rounds["rust"] += run(program, dir, CALLED_USERS, 1 + CALL_ROUNDS).json()["microseconds"][1:]
        rounds["python"] += [python_round() for _ in range(1 + CALL_ROUNDS)][1:]
    return rounds


def forage_seconds(dir: Path, events: pd.DataFrame) -> list[float]:
    """Each time on a newly opened directory, so that every history is read from the store and encoded."""
    from forage import Recommender

    users = events["user"].unique()

    def once() -> float:
        recommender = Recommender.open(dir, threads=THREADS, verbose=False)
        return seconds_for(N * len(users), lambda: recommender.recommend(users, N))

    return [once() for _ in range(REPEATS)]


def rectools_seconds(events: pd.DataFrame) -> list[float]:
    """The yardstick's SASRec. Its time does not depend on the fit, so that is two steps long."""
    import torch
    from pytorch_lightning import Trainer
    from rectools.dataset import Dataset
    from rectools.models import SASRecModel

    torch.set_num_threads(THREADS)
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    events = events.rename(columns={"user": "user_id", "item": "item_id"}).assign(weight=1.0)
    events["datetime"] = pd.to_datetime(events.groupby("user_id").cumcount(), unit="s")
    dataset, users = Dataset.construct(events), events["user_id"].unique()
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    size = {"n_factors": 64, "n_blocks": 2, "n_heads": 1, "session_max_len": 200}
    model = SASRecModel(**size, loss="softmax", get_trainer_func=lambda: Trainer(max_steps=2, **quiet)).fit(dataset)
    return [
        seconds_for(N * len(users), lambda: model.recommend(users, dataset, N, filter_viewed=True))
        for _ in range(REPEATS)
    ]


def measure(program: Path) -> None:
    from forage import Recommender

    events = pd.read_csv(DATA / "ml-1m" / "events.csv.gz")
    trained = Recommender(threads=THREADS, verbose=False).fit(events, epochs=1)
    assert trained.dir is not None
    calls = call_microseconds(trained.dir, program)
    batches = {"forage": forage_seconds(trained.dir, events), "rectools": rectools_seconds(events)}
    for name, rounds in calls.items():
        print(f"one call from {name}: {min(rounds):.1f} to {max(rounds):.1f} µs")
    for name, seconds in batches.items():
        print(f"all users, {name}: " + ", ".join(f"{each:.2f} s" for each in seconds))
    call = {name: round(statistics.median(rounds), 1) for name, rounds in calls.items()}
    batch = {name: round(statistics.median(seconds), 3) for name, seconds in batches.items()}
    result = {"threads": THREADS, "call_us": call, "overhead_us": round(call["python"] - call["rust"], 1)}
    print(json.dumps({**result, "all_users_seconds": batch, "ratio": round(batch["rectools"] / batch["forage"], 2)}))


if __name__ == "__main__":
    install_wheel()
    measure(build(example="call"))
