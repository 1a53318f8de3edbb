"""The `likes` world on MovieLens-1M, played against a server that starts empty, beside `forage simulate`.

The server learns by its own schedule. It is played as fast as it answers, once with skips reported and once with only
clicks. Training then lags behind the traffic, so it is also played with only clicks at the pace of a busy shop.
"""

import csv
import gzip
import json
import math
import random
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import build, run
from service import MOVIELENS, serving

SEEDS = 5
USERS = 1000
LIKED = 120
SWEEPS = 12
PACED_VISITS_PER_SECOND = 10


def read_log() -> dict[str, list[str]]:
    histories: dict[str, list[str]] = {}
    with gzip.open(MOVIELENS, "rt") as lines:
        for row in csv.DictReader(lines):
            histories.setdefault(row["user"], []).append(row["item"])
    return histories


def play(forage: Path, histories: dict[str, list[str]], seed: int, *, reports_skips: bool, rate: float) -> float:
    """Returns the mean precision, at no more than `rate` visits a second."""
    chance = random.Random(seed)
    items = sorted({item for history in histories.values() for item in history})
    chance.shuffle(items)
    users = chance.sample([user for user, history in histories.items() if len(history) >= LIKED], USERS)
    likes = {user: set(histories[user][:LIKED]) for user in users}
    shown: dict[str, list[str]] = {user: [] for user in users}
    with tempfile.TemporaryDirectory() as folder, serving(forage, Path(folder), "--seed", str(seed)) as server:
        client = server.client()
        client.call("PUT", "/v1/items", [{"item": item} for item in items])
        due = time.monotonic()
        for _ in range(SWEEPS):
            chance.shuffle(users)
            for user in users:
                due += 1 / rate
                time.sleep(max(0, due - time.monotonic()))
                slate = client.call("POST", "/v1/recommend", {"user": user, "exclude": shown[user]})
                served = [entry["item"] for entry in slate["items"]]
                shown[user] += served
                kinds = {item: "click" if item in likes[user] else "skip" for item in served}
                answers = [
                    {"user": user, "item": item, "type": kind, "recommendation": slate["id"]}
                    for item, kind in kinds.items()
                    if reports_skips or kind == "click"
                ]
                client.call("POST", "/v1/events", answers)
    return statistics.mean(item in likes[user] for user in users for item in shown[user])


def main() -> None:
    forage, histories = build(), read_log()
    options = ["--events", MOVIELENS, "--policy", "default", "--seeds", SEEDS, "--format", "json"]
    in_process = run(forage, "simulate", "likes", *options).json()["policies"]["default"]["mean"]
    result = {"in_process": round(in_process, 4)}
    for name, reports_skips, rate in (
        ("http", True, math.inf),
        ("http_clicks_only", False, math.inf),
        ("http_paced", False, PACED_VISITS_PER_SECOND),
    ):
        # Paced servers are mostly idle, so their seeds can share the machine.
        with ThreadPoolExecutor(1 if rate == math.inf else SEEDS) as pool:
            games = [
                pool.submit(play, forage, histories, seed, reports_skips=reports_skips, rate=rate)
                for seed in range(SEEDS)
            ]
        precisions = [game.result() for game in games]
        print(name, *(f"{precision:.4f}" for precision in precisions))
        result[name] = round(statistics.mean(precisions), 4)
    print(json.dumps({**result, "share_of_in_process": round(result["http"] / in_process, 3)}))


if __name__ == "__main__":
    main()
