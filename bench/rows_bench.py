"""The rows of a shop beside what counting gives, on Online Retail with its last 28 days held out, over HTTP.

`together` is also measured on Ta-Feng's last baskets, which have no dates. It also plays a generated shop with prices
under each goal, and times each kind beside a plain slate.
"""

import argparse
import csv
import gzip
import json
import math
import random
import statistics
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from harness import DATA, build, run
from service import Client, serving

N = 10
ORDERS, HISTORIES = 4000, 100
AUDIENCE_ITEMS, AUDIENCE = 100, 50
KINDS = ["for_you", "similar", "together", "again", "trending", "new", "recent"]


@dataclass
class Order:
    user: str
    time: datetime
    items: list[str]


def read_orders() -> tuple[list[Order], dict[str, dict[str, Any]]]:
    orders: dict[str, Order] = {}
    catalogue: dict[str, dict[str, Any]] = {}
    with gzip.open(DATA / "online-retail" / "online_retail.tsv.gz", "rt") as lines:
        for row in csv.DictReader(lines, delimiter="\t"):
            if row["CustomerID"] and int(row["Quantity"]) > 0:
                new = Order(row["CustomerID"], datetime.fromisoformat(row["InvoiceDate"]), [])
                order = orders.setdefault(row["InvoiceNo"], new)
                order.items += [] if row["StockCode"] in order.items else [row["StockCode"]]
                catalogue[row["StockCode"]] = {"title": row["Description"].strip(), "price": float(row["UnitPrice"])}
    return sorted(orders.values(), key=lambda order: order.time), catalogue


def write(path: Path, rows: list[list[object]]) -> Path:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def ask(client: Client, **request: object) -> list[str]:
    slate = client.call("POST", "/v1/recommend", {"explore": 0, "track": False, **request})
    return [entry["item"] for entry in slate["items"]]


def together(client: Client, past: list[Order], later: list[Order], seed: int, lines: int = 1) -> dict[str, float]:
    """How many of an order's other lines ten items find, from some of its lines."""
    sales, pairs = Counter(item for order in past for item in order.items), defaultdict[str, Counter[str]](Counter)
    for order in past:
        for item in order.items:
            pairs[item].update(order.items)
    best_sellers = [item for item, _ in sales.most_common(N + lines)]
    chance, hits = random.Random(seed), defaultdict[str, list[float]](list)
    whole = [order for order in later if len(order.items) > lines]
    for order in chance.choices(whole, k=ORDERS // lines):
        anchors = chance.sample(order.items, lines)
        counts = Counter[str]()
        for anchor in anchors:
            counts.update(pairs[anchor])
        paired = dict.fromkeys([item for item, _ in counts.most_common(N + lines)] + best_sellers)
        lists = {
            "stranger": ask(client, kind="together", anchor=anchors),
            "customer": ask(client, kind="together", anchor=anchors, user=order.user),
            "counted_pairs": [item for item in paired if item not in anchors][:N],
            "best_sellers": [item for item in best_sellers if item not in anchors][:N],
        }
        for name, items in lists.items():
            hits[name].append(len(set(items) & set(order.items)))
        hits["share_of_best_sellers"].append(len(set(lists["stranger"]) & set(lists["best_sellers"])) / N)
    return {name: round(statistics.fmean(counts), 3) for name, counts in hits.items()}


def because(client: Client, later: list[Order], seed: int) -> dict[str, float]:
    """How `because` compares with leaving each item of a history out, and seeing what each pick loses."""

    def slate(history: list[str], candidates: list[str] | None = None) -> dict[str, dict[str, Any]]:
        request = {"history": history, "candidates": candidates, "explore": 0, "track": False}
        return {pick["item"]: pick for pick in client.call("POST", "/v1/recommend", request)["items"]}

    chance, named, most = random.Random(seed), [], []
    for order in chance.sample([order for order in later if len(order.items) >= N], HISTORIES):
        history = chance.sample(order.items, N)
        picks = slate(history)
        without = {item: slate([other for other in history if other != item], list(picks)) for item in history}
        for name, pick in picks.items():
            losses = {item: math.log(pick["relevance"] / rest[name]["relevance"]) for item, rest in without.items()}
            named.append(losses.get(pick.get("because", ""), 0.0))
            most.append(max(losses.values()))
    same = statistics.fmean(own == best for own, best in zip(named, most, strict=True))
    return {"same_item": round(same, 3), "share_of_effect": round(sum(named) / sum(most), 3)}


def again(client: Client, bought: dict[str, Counter[str]], later: list[Order]) -> dict[str, float]:
    """Precision on each known customer's next order."""
    firsts = {order.user: set(order.items) for order in reversed(later) if order.user in bought}
    lists: dict[str, Callable[[str], list[str]]] = {
        "forage": lambda user: ask(client, kind="again", user=user),
        "most_bought": lambda user: [item for item, _ in bought[user].most_common(N)],
    }
    hits = {name: [len(items & set(top(user))) for user, items in firsts.items()] for name, top in lists.items()}
    return {name: round(statistics.fmean(counts) / N, 3) for name, counts in hits.items()}


def audience(client: Client, bought: dict[str, Counter[str]], later: list[Order], items: list[str]) -> dict[str, int]:
    """How many later buyers are among each item's audience. Ties in counting go to the most active customers."""
    buyers, found = defaultdict(set), Counter[str]()
    for order in later:
        for item in order.items:
            buyers[item].add(order.user)
    active = sorted(bought, key=lambda user: -bought[user].total())
    for item in items:
        answer = client.call("GET", f"/v1/items/{item}/audience?n={AUDIENCE}")
        lists = {
            "forage": [entry["user"] for entry in answer["users"]],
            "bought_it_most": sorted(active, key=lambda user: -bought[user][item])[:AUDIENCE],  # noqa: B023
            "most_active": active[:AUDIENCE],
        }
        found.update({name: len(buyers[item] & set(users)) for name, users in lists.items()})
    return dict(found)


def costs(client: Client, users: list[str], items: list[str]) -> dict[str, float]:
    """Each kind's median time over a plain slate's, in turns, for users who are cached."""
    seconds = defaultdict(list)
    for turn in range(600):
        for kind in KINDS:
            anchor = [items[turn % len(items)]] if kind in ("similar", "together") else []
            started = time.perf_counter()
            client.send("POST", "/v1/recommend", {"user": users[turn % 100], "kind": kind, "anchor": anchor})
            seconds[kind].append(time.perf_counter() - started)
    return {kind: round(statistics.median(seconds[kind]) / statistics.median(seconds["for_you"]), 2) for kind in KINDS}


def retail(forage: Path, folder: Path, seed: int) -> dict[str, object]:
    orders, catalogue = read_orders()
    cut = orders[-1].time - timedelta(days=28)
    past, later = [order for order in orders if order.time < cut], [order for order in orders if order.time >= cut]
    events: list[list[object]] = [[order.user, item, "purchase", order.time] for order in past for item in order.items]
    log = write(folder / "events.csv", [["user", "item", "type", "time"], *events])
    described: list[list[object]] = [[item, *fields.values()] for item, fields in catalogue.items()]
    items = write(folder / "items.csv", [["item", "title", "price"], *described])
    run(forage, "train", log, "--items", items, "--dir", folder / "retail", "--seed", seed)

    bought: dict[str, Counter[str]] = defaultdict(Counter)
    for order in past:
        bought[order.user].update(order.items)
    sold = {item for order in past for item in order.items}
    wanted = sorted({item for order in later for item in order.items if " " not in item})
    chosen = random.Random(seed).sample([item for item in wanted if item in sold], AUDIENCE_ITEMS)
    with serving(forage, folder / "retail") as server:
        client = server.client()
        for item in ["22423", *chosen[:20]]:
            near = [catalogue[other]["title"] for other in ask(client, kind="similar", anchor=[item], n=5)]
            print(catalogue[item]["title"], "->", "; ".join(near))
        return {
            "together": together(client, past, later, seed),
            "together_from_three": together(client, past, later, seed, 3),
            "because": because(client, later, seed),
            "again": again(client, bought, later),
            "audience": audience(client, bought, later, chosen),
            "audience_of_unsold": audience(client, bought, later, [item for item in wanted if item not in sold]),
            "cost": costs(client, list(bought), chosen),
        }


def grocer(forage: Path, folder: Path, seed: int) -> dict[str, float]:
    baskets: dict[tuple[str, str, str], Order] = {}
    with gzip.open(DATA / "tafeng" / "events.csv.gz", "rt") as lines:
        for row in csv.DictReader(lines):
            new = Order(row["user"], datetime.min, [])
            baskets.setdefault((row["is_last"], row["user"], row["basket"]), new).items.append(row["item"])
    past, later = ([order for key, order in baskets.items() if key[0] == is_last] for is_last in "01")
    events: list[list[object]] = [[order.user, item, at] for at, order in enumerate(past) for item in order.items]
    log = write(folder / "baskets.csv", [["user", "item", "session"], *events])
    run(forage, "train", log, "--dir", folder / "grocer", "--seed", seed)
    with serving(forage, folder / "grocer") as server:
        return together(server.client(), past, later, seed)


def revenue(forage: Path, folder: Path, seed: int) -> float:
    """The money that `revenue` earns over the default, in a shop where dearer items are bought less once clicked."""
    chance = random.Random(seed)
    prices = [round(chance.lognormvariate(3, 0.8), 2) for _ in range(300)]
    appeal = [chance.lognormvariate(-2.3, 0.5) for _ in prices]
    earned = {}
    for goal in ("clicks", "revenue"):
        with serving(forage, folder / goal, "--seed", str(seed)) as server:
            client, money = server.client(), 0.0
            client.call("PUT", "/v1/items", [{"item": item, "price": price} for item, price in enumerate(prices)])
            for visit in range(4000):
                user, events = visit % 1000, []
                slate = client.call("POST", "/v1/recommend", {"user": user, "optimize": goal})
                for item in (int(entry["item"]) for entry in slate["items"]):
                    clicks, buys = appeal[item] * (1 if item % 5 == user % 5 else 0.2), min(1, prices[item] ** -0.5)
                    money += clicks * buys * prices[item]
                    kinds = ["click", "purchase"][: 1 + (chance.random() < buys)] if chance.random() < clicks else []
                    events += [{"user": user, "item": item, "type": kind} for kind in kinds]
                client.call("POST", "/v1/events", events)
            earned[goal] = money
    return round(earned["revenue"] / earned["clicks"], 3)


def large_costs(forage: Path, folder: Path, seed: int) -> dict[str, float]:
    chance, now, count = random.Random(seed), int(time.time()), 100_000
    events: list[list[object]] = [
        [f"u{user}", (user % 100 * 1000 + int(math.exp(chance.uniform(0, 6.9)))) % count, now - chance.randrange(10**6)]
        for user in range(5000)
        for _ in range(20)
    ]
    log = write(folder / "large.csv", [["user", "item", "time"], *events])
    items = write(
        folder / "large-items.csv", [["item", "shelf"], *([item, f"s{item // 1000}"] for item in range(count))]
    )
    run(forage, "train", log, "--items", items, "--dir", folder / "large", "--epochs", 1)
    with serving(forage, folder / "large") as server:
        return costs(server.client(), [f"u{user}" for user in range(100)], [str(row[1]) for row in events[:100]])


def summarise(results: list[Any]) -> object:
    """The mean, the least and the most of each figure over the seeds."""
    if isinstance(results[0], dict):
        return {name: summarise([result[name] for result in results]) for name in results[0]}
    return {"mean": round(statistics.fmean(results), 3), "least": min(results), "most": max(results)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds, forage, results = parser.parse_args().seeds, build(), []
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as name:
            parts = {"together_at_a_grocer": grocer, "revenue_ratio": revenue, "cost_at_100000": large_costs}
            result = retail(forage, Path(name), seed)
            results.append(result | {key: part(forage, Path(name), seed) for key, part in parts.items()})
        print(json.dumps(results[-1]), flush=True)
    print(json.dumps(summarise(results)))


if __name__ == "__main__":
    main()
