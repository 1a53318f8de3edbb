"""First slates for new users, by their attributes, and the place of new items in ordinary slates. Name parts to run
only those."""

import csv
import gzip
import json
import random
import statistics
import sys
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from harness import DATA, build, run
from worlds import SEEDS, standard_error

Histories = dict[str, list[str]]


def read_histories(path: Path) -> Histories:
    histories = defaultdict(list)
    with gzip.open(path, "rt") as lines:
        for row in csv.DictReader(lines):
            histories[row["user"]].append(row["item"])
    return histories


def write(path: Path, header: str, rows: Iterable[Iterable[object]]) -> Path:
    with path.open("w") as file:
        csv.writer(file).writerows([header.split(), *rows])
    return path


def train(forage: Path, folder: Path, histories: Histories, *options: object) -> None:
    rows = ((user, item) for user, items in histories.items() for item in items)
    run(forage, "train", write(folder / "events.csv", "user item", rows), "--dir", folder / "shop", *options)


def slates(forage: Path, folder: Path, *options: object) -> Histories:
    shown = defaultdict(list)
    table = run(forage, "recommend", "--dir", folder / "shop", "--format", "csv", *options).stdout
    for row in csv.DictReader(table.splitlines()):
        shown[row["user"]].append(row["item"])
    return shown


def summary(values: list[float]) -> dict[str, float]:
    return {"mean": statistics.mean(values), "stderr": standard_error(values)}


def attributes(forage: Path, folder: Path, seed: int) -> float:
    """The hits in the first slates of 1,000 of MovieLens-1M's users, over those in a slate for a stranger."""
    histories = read_histories(DATA / "ml-1m/events.csv.gz")
    newcomers = {user: set(histories.pop(user)) for user in random.Random(seed).sample(sorted(histories), 1000)}
    train(forage, folder, histories, "--users", DATA / "ml-1m/users.csv", "--effort", "quick", "--seed", seed)
    shown, [plain] = slates(forage, folder, "--all-users"), slates(forage, folder, "--user", "stranger").values()
    hits = sum(len(likes.intersection(shown[user])) for user, likes in newcomers.items())
    return hits / sum(len(likes.intersection(plain)) for likes in newcomers.values())


def countries(forage: Path, folder: Path, seed: int) -> float:
    """A stranger's first slate against their country's true best sellers, where six countries of unequal size each
    rank 500 items in their own way."""
    rng, items = random.Random(seed), [f"i{at}" for at in range(500)]
    appeal = [rng.lognormvariate(0, 1) for _ in items]
    demand = {f"c{at}": [shared * rng.lognormvariate(0, 1.2) for shared in appeal] for at in range(6)}
    homes = {f"u{at}": rng.choices(list(demand), [8, 4, 2, 2, 1, 1])[0] for at in range(4000)}
    histories = {user: list(dict.fromkeys(rng.choices(items, demand[home], k=6))) for user, home in homes.items()}
    users = write(folder / "users.csv", "user country", homes.items())
    train(forage, folder, histories, "--users", users, "--effort", "quick", "--seed", seed)
    shares = []
    for country, weights in demand.items():
        [shown] = slates(forage, folder, "--user", "stranger", "--context", json.dumps({"country": country})).values()
        shares.append(sum(weights[items.index(item)] for item in shown) / sum(sorted(weights)[-10:]))
    return statistics.mean(shares)


def new_items(forage: Path, folder: Path, seed: int) -> dict[str, float]:
    """HR@10 of the default slate on Amazon Beauty, where a tenth of the items have a title and no events."""

    def is_new(item: str) -> bool:
        return zlib.crc32(item.encode()) % 10 == 0

    histories = read_histories(DATA / "amazon-beauty/events.csv.gz")
    known = {user: [item for item in items[:-1] if not is_new(item)] for user, items in histories.items()}
    train(forage, folder, known, "--items", DATA / "amazon-beauty/titles.csv.gz", "--seed", seed)
    shown, hits = slates(forage, folder, "--all-users"), defaultdict(list)
    for user, items in histories.items():
        hits["new" if is_new(items[-1]) else "others"].append(items[-1] in shown[user])
    return {group: statistics.mean(map(float, found)) for group, found in hits.items()}


def main() -> None:
    parts: dict[str, Callable[[Path, Path, int], Any]] = {p.__name__: p for p in (attributes, countries, new_items)}
    wanted = sys.argv[1:] or list(parts)
    if not set(wanted) <= set(parts):
        sys.exit(f"the parts are: {' '.join(parts)}")
    forage = build()
    results: dict[str, Any] = {}
    for name in wanted:
        figures = []
        for seed in range(SEEDS):
            with tempfile.TemporaryDirectory() as folder:
                figures.append(parts[name](forage, Path(folder), seed))
        if name == "new_items":
            results |= {group: summary([figure[group] for figure in figures]) for group in ("new", "others")}
        else:
            results[name] = summary(figures)
    goals = {"attributes": 1.03, "countries": 0.9, "new": 0.06, "others": 0.108}
    print(json.dumps({"met": all(result["mean"] >= goals[name] for name, result in results.items()), **results}))


if __name__ == "__main__":
    main()
