"""Vowpal Wabbit's `cb_explore_adf` in the `likes` world, as the peer of the default policy.

Run alone, it searches for its best setup.
"""

import csv
import gzip
import time
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pylibvw
from harness import DATA
from vowpalwabbit import Workspace

LIKED, SWEEPS, SLATE = 120, 12, 10


@dataclass(frozen=True)
class Setup:
    """One way to run it."""

    options: str
    # A skip costs this and a click 1 less. An untried item is estimated at 0, so it is the rate hoped of one.
    hope: float
    # Whether the slate is drawn from the exploration distribution, or is its likeliest items.
    sample: bool


# What `search` finds, on a seed that is not reported.
BEST = Setup("--softmax --lambda 5 -l 0.15 -q UI", hope=0.25, sample=False)


def read_likes(events: Path) -> tuple[list[list[int]], int]:
    """The first likes of each user who has enough, and the number of items."""
    ids: dict[str, int] = {}
    histories = defaultdict(list)
    with gzip.open(events, "rt") as lines:
        for row in csv.DictReader(lines):
            histories[row["user"]].append(ids.setdefault(row["item"], len(ids)))
    return [history[:LIKED] for history in histories.values() if len(history) >= LIKED], len(ids)


def play(likes: list[list[int]], items: int, setup: Setup, seed: int, users: int = 1000) -> tuple[float, float]:
    """The mean precision, and the decisions a second counting only the time inside Vowpal Wabbit."""
    rng = np.random.default_rng(seed)
    renumbered = rng.permutation(items)
    liked = [set(renumbered[likes[user]].tolist()) for user in rng.permutation(len(likes))[:users]]
    learner = Workspace(f"--cb_explore_adf --quiet --noconstant -b 22 --random_seed {seed} {setup.options}")
    # Parsing the catalogue once, and not on each visit, is several times faster.
    catalogue = learner.parse([f"|Item {item}" for item in range(items)])
    unseen = np.ones((users, items), bool)
    clicked: list[list[int]] = [[] for _ in liked]
    hits, seconds = 0, 0.0
    for user in np.concatenate([rng.permutation(users) for _ in range(SWEEPS)]):
        shared = f"shared |User:{1 / max(len(clicked[user]), 1) ** 0.5} " + " ".join(map(str, clicked[user]))
        started = time.perf_counter()
        context = learner.example(shared)
        pylibvw.vw.predict_multi(learner, [context, *catalogue])
        chances = np.array(context.get_action_scores())
        seconds += time.perf_counter() - started
        keys = np.log(chances + 1e-30) + rng.gumbel(size=items) * (1 if setup.sample else 1e-9)
        for item in np.argsort(-np.where(unseen[user], keys, -np.inf))[:SLATE].tolist():
            is_hit = item in liked[user]
            started = time.perf_counter()
            learner.learn([shared, f"0:{setup.hope - is_hit}:1 |Item {item}"])
            seconds += time.perf_counter() - started
            unseen[user, item] = False
            hits += is_hit
            clicked[user] += [item] * is_hit
    return hits / (users * SWEEPS * SLATE), users * SWEEPS / seconds


def search(seed: int = 100) -> None:
    """Climbs a grid of learning rates and hopes, until each neighbour of the best is worse."""
    likes, items = read_likes(DATA / "ml-1m/events.csv.gz")

    @cache
    def precision(rate_step: int, hope_step: int) -> float:
        options = f"--softmax --lambda 5 -l {0.15 * 1.5**rate_step:.3g} -q UI"
        setup = Setup(options, hope=round(0.35 + 0.1 * hope_step, 2), sample=False)
        earned = play(likes, items, setup, seed)[0]
        print(f"{setup}: {earned:.4f}", flush=True)
        return earned

    best, last = (0, 0), None
    while best != last:
        last, steps = best, [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (1, 1)]
        best = max(((last[0] + rate, last[1] + hope) for rate, hope in steps), key=lambda at: precision(*at))


if __name__ == "__main__":
    search()
