"""A returning customer's next order, measured from outside: `forage train`, then `forage recommend --all-users`."""

import csv
import gzip
import io
import random
import statistics
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import accumulate, groupby
from pathlib import Path
from typing import NamedTuple

from harness import DATA, run

SLATE = 10
HELD_OUT = timedelta(days=28)


class Line(NamedTuple):
    user: str
    item: str
    order: str
    time: str = ""


@dataclass
class Task:
    past: list[Line]
    # The items of each judged user's next order.
    targets: dict[str, set[str]]
    # The lines that count as recent, for the baseline's best sellers.
    recent: list[Line]
    measure: str

    def score(self, slates: dict[str, list[str]]) -> float:
        return statistics.mean(
            len(items.intersection(slates[user])) / (SLATE if self.measure == "precision" else len(items))
            for user, items in self.targets.items()
        )

    def counting(self) -> float:
        """Scores each user's items by their number of orders. Ties and spare places go to recent best sellers."""
        sales = Counter(line.item for line in self.recent)
        best_sellers = dict.fromkeys((item for item, _ in sales.most_common(SLATE)), 0)
        orders: dict[str, Counter[str]] = defaultdict(lambda: Counter(best_sellers))
        for user, item, _ in dict.fromkeys(line[:3] for line in self.past):
            orders[user][item] += 1

        def slate(counts: Counter[str]) -> list[str]:
            return sorted(counts, key=lambda item: (-counts[item], -sales[item]))[:SLATE]

        return self.score({user: slate(orders[user]) for user in self.targets})

    def forage(self, forage: Path, seed: int, threads: int, shuffle: bool) -> float:
        with tempfile.TemporaryDirectory() as folder:
            log, common = Path(folder, "orders.csv"), ["--dir", Path(folder, "shop"), "--threads", threads]
            columns = len(Line._fields) if self.past[0].time else len(Line._fields) - 1
            lines = shuffled(self.past, seed) if shuffle else self.past
            with log.open("w", newline="") as file:
                csv.writer(file).writerows(line[:columns] for line in [Line._fields, *lines])
            run(forage, "train", log, "--seed", seed, *common)
            answer = run(forage, "recommend", "--all-users", "-n", SLATE, "--explore", 0, "--format", "csv", *common)
        slates = defaultdict(list)
        for row in csv.DictReader(io.StringIO(answer.stdout)):
            slates[row["user"]].append(row["item"])
        return self.score(slates)


def shuffled(lines: Iterable[Line], seed: int) -> list[Line]:
    """The same orders, each with its lines in a random order."""
    generator = random.Random(seed)
    orders = [list(order) for _, order in groupby(lines, lambda line: (line.user, line.order))]
    return [line for order in orders for line in generator.sample(order, len(order))]


def online_retail(timed: bool = True) -> Task:
    """Each known customer's first order in the last 28 days."""
    with gzip.open(DATA / "online-retail/online_retail.tsv.gz", "rt") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        bought = (row for row in rows if row["CustomerID"].isdigit() and int(row["Quantity"]) > 0)
        lines = [Line(row["CustomerID"], row["StockCode"], row["InvoiceNo"], row["InvoiceDate"]) for row in bought]
    lines.sort(key=lambda line: line.time)
    cut, recent = (str(datetime.fromisoformat(lines[-1].time) - spans * HELD_OUT) for spans in (1, 2))
    past = [line for line in lines if line.time < cut]
    known = {line.user for line in past}
    first_orders: dict[str, str] = {}
    targets = defaultdict(set)
    for user, item, order, _ in lines[len(past) :]:
        if user in known and first_orders.setdefault(user, order) == order:
            targets[user].add(item)
    given = past if timed else [line._replace(time="") for line in past]
    return Task(given, targets, [line for line in past if line.time >= recent], "precision")


def ta_feng() -> Task:
    """Each user's last basket. The log has no times, so the basket before it counts as recent."""
    past, targets = [], defaultdict(set)
    with gzip.open(DATA / "tafeng/events.csv.gz", "rt") as file:
        for row in csv.DictReader(file):
            if row["is_last"] == "1":
                targets[row["user"]].add(row["item"])
            else:
                past.append(Line(row["user"], row["item"], row["basket"]))
    return Task(past, targets, last_orders(past), "recall")


def grocer(users: int = 2000, items: int = 30_000, aisles: int = 134) -> Task:
    """Each user's last order at a generated grocer. Orders are numbered, and staples go into the basket first."""
    generator, past, targets = random.Random(0), [], {}
    popularity = list(accumulate((rank + 8) ** -1.05 for rank in range(items)))
    stickiness = [generator.betavariate(2.5, 2.5) for _ in range(items)]
    for user in map(str, range(1, users + 1)):
        favourite_aisles, appetite = generator.sample(range(aisles), 6), 3 * generator.lognormvariate(0, 0.6)
        # The chance that each is in an order.
        staples: dict[int, float] = {}
        orders: list[list[str]] = []
        for _ in range(min(100, 4 + int(generator.expovariate(1 / 12)))):
            order = [item for item, chance in staples.items() if generator.random() < chance]
            tries = 1 + int(generator.expovariate(1 / appetite) * (1 if orders else 2.5))
            for item in generator.choices(range(items), cum_weights=popularity, k=tries):
                if generator.random() < 0.35:
                    item = min(items - 1, item - item % aisles + generator.choice(favourite_aisles))
                order.append(item)
                if generator.random() < stickiness[item]:
                    staples[item] = generator.betavariate(1.2, 2)
            staples = {item: chance for item, chance in staples.items() if generator.random() > 0.06}
            orders.append([str(item) for item in dict.fromkeys(order)])
        targets[user] = set(orders.pop())
        past += [Line(user, item, str(number)) for number, order in enumerate(orders, 1) for item in order]
    return Task(past, targets, last_orders(past), "recall")


def last_orders(lines: list[Line]) -> list[Line]:
    latest = {line.user: line.order for line in lines}
    return [line for line in lines if line.order == latest[line.user]]


TASKS: dict[str, Callable[[], Task]] = {
    "online-retail": online_retail,
    "online-retail-untimed": lambda: online_retail(timed=False),
    "ta-feng": ta_feng,
    "grocer": grocer,
}
