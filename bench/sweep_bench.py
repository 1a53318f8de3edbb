"""Every command, endpoint and Python call, on a tiny shop, a usual one and one ten times that.

It prints milliseconds for each, so that a call that stands out, or grows faster than its input, shows.
"""

import argparse
import itertools
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Final

import big_shop
import polars as pl
from harness import build, install_wheel
from service import Client, serving

SIZES = {"tiny": 500, "usual": 10_000, "large": 100_000}
ENCODERS: Final = ("gru", "tcn", "hrnn", "attention")
KINDS = ("similar", "together", "again", "trending", "new", "recent")
SCENARIO: dict[str, Any] = {"kind": "similar", "filter": "category = anchor.category AND price <= anchor.price"}
# The events of the one user who has very many, as a share of the log's.
LONG_SHARE = 0.01
SECONDS_A_CALL, MOST_CALLS = 0.25, 200

Timings = Iterator[tuple[str, float]]
Rules = Callable[[int], dict[str, Any]]


def median_ms(call: Callable[[int], object], most: int = MOST_CALLS) -> float:
    """`call` is given a number that differs each time, so that it can keep clear of caches."""
    times: list[float] = []
    while sum(times) < SECONDS_A_CALL and len(times) < most:
        started = time.perf_counter()
        call(len(times))
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


def of_kind(kind: str, at: int) -> dict[str, Any]:
    return {"user": at, "kind": kind} | ({"anchor": [str(at)]} if kind in {"similar", "together"} else {})


def requests(size: int) -> dict[str, Rules]:
    """What may be asked of a recommendation, over HTTP and from Python alike."""
    items = [str(item % size) for item in range(0, 7000, 7)]
    return {
        "a user": lambda at: {"user": at},
        "a newcomer": lambda at: {"user": f"new-{at}"},
        "a long history": lambda _: {"user": "long"},
        "a history of 1,000 given": lambda _: {"history": items},
        "n = 1,000": lambda at: {"user": at, "n": 1000},
        "1,000 candidates": lambda at: {"user": at, "candidates": items},
        "a narrow filter": lambda at: {"user": at, "filter": "price = 7 AND brand < 'brand-2'"},
        "a filter with new values": lambda at: {
            "user": at,
            "filter": "price < :most AND brand <> :brand",
            "filter_values": {"most": 20 + at, "brand": f"brand-{at}"},
        },
        "a limit per category": lambda at: {"user": at, "limit_per": {"category": 2}},
        "a limit that cannot be met": lambda at: {"user": at, "n": 100, "limit_per": {"category": 1}},
        "a category": lambda at: {"user": at, "filter": "category = 'category-0'"},
        "a boost": lambda at: {"user": at, "boost": [{"filter": "price < 20", "factor": 3}]},
        "a pin": lambda at: {"user": at, "pin": [{"item": "7", "position": 2}]},
        "for revenue": lambda at: {"user": at, "optimize": "revenue"},
        "a scenario": lambda at: {"user": at, "scenario": "product", "anchor": [str(at)]},
        **{f"kind {kind}": partial(of_kind, kind) for kind in KINDS},
    }


def commands(forage: Path, folder: Path) -> Timings:
    def timed(*words: object, most: int = 1) -> float:
        command = [str(word) for word in (forage, *words, "--format", "csv")]
        return median_ms(lambda _: subprocess.run(command, check=True, capture_output=True), most)

    events, shop = folder / "events.csv", ("--dir", folder / "shop")
    pl.read_csv(events, schema_overrides={"user": pl.String}).write_parquet(folder / "events.parquet")
    yield "--help", timed("--help", most=9)
    yield "import, Parquet", timed("import", folder / "events.parquet", "--dir", folder / "from-parquet")
    yield "import, CSV", timed("import", events, "--items", folder / "items.csv", *shop)
    yield "train --effort quick", timed("train", "--effort", "quick", *shop)
    yield "evaluate --effort quick", timed("evaluate", events, "--effort", "quick", "--split", "time")
    yield "recommend --user", timed("recommend", "--user", 1, *shop, most=9)
    yield "recommend --all-users", timed("recommend", "--all-users", *shop)
    yield "export", timed("export", folder / "export", *shop)
    yield "import, that export", timed("import", folder / "export", "--dir", folder / "from-export")
    yield "backup", timed("backup", folder / "backup", *shop)
    yield "restore", timed("restore", folder / "backup", "--dir", folder / "restored")


def endpoints(client: Client, size: int) -> Timings:
    def timed(method: str, path: str, body: Callable[[int], object] = lambda _: None) -> float:
        return median_ms(lambda at: client.send(method, path.format(at), body(at)))

    def batch(count: int) -> Callable[[int], object]:
        return lambda at: [{"user": (at * count + each) % size, "item": each % size} for each in range(count)]

    def click_and_ask(user: str, at: int) -> None:
        client.send("POST", "/v1/events", [{"user": user, "item": at}])
        client.send("POST", "/v1/recommend", {"user": user})

    yield "put a scenario", timed("PUT", "/v1/scenarios/product", lambda _: SCENARIO)
    for name, rules in requests(size).items():
        yield f"recommend, {name}", timed("POST", "/v1/recommend", rules)
    yield "an event and a slate", median_ms(partial(click_and_ask, "7"))
    yield "the same, a long history", median_ms(partial(click_and_ask, "long"))
    yield "1,000 events", timed("POST", "/v1/events", batch(1000))
    yield "put an item", timed("PUT", "/v1/items", lambda at: [{"item": f"new-{at}", "price": at}])
    yield "patch 500 items", timed("PATCH", "/v1/items", lambda at: [{"item": k, "price": at} for k in range(500)])
    yield "put a friend", timed("PUT", "/v1/friends", lambda at: [{"user": 0, "friend": at + 1}])
    for path in ("/v1/items/{}/similar", "/v1/users/{}", "/v1/users/long", "/v1/status", "/metrics", "/"):
        yield f"get {path}", timed("GET", path)
    for path in ("/v1/items/{}/audience?n=100", "/v1/stats?span=day&by=placement", "/v1/stats?span=month&by=day"):
        yield f"get {path}", timed("GET", path)
    yield "put a user's attributes", timed("PUT", "/v1/users", lambda at: [{"user": at, "country": f"c{at % 9}"}])
    for path in ("/items", "/users?id=long", "/experiments", "/openapi.json"):
        yield f"get {path}", timed("GET", path)
    for path in ("/v1/friends/0/{}", "/v1/items/{}", "/v1/users/{}"):
        yield f"delete {path}", timed("DELETE", path)


def python_calls(shop: Path, size: int) -> Timings:
    import forage

    # Python loads its libraries of tables on first use.
    forage.Recommender.open(shop, verbose=False, output="polars").recommend([0])
    frame = pl.read_parquet(shop.with_name("events.parquet"))
    yield "add, a data frame", median_ms(lambda _: forage.Recommender(verbose=False).add(frame), 1)
    yield "open", median_ms(lambda _: forage.Recommender.open(shop))
    recommender = forage.Recommender.open(shop, verbose=False, output="polars")

    def ask(rules: Rules, at: int) -> object:
        return recommender.recommend(**rules(at))

    def track_and_answer(user: int) -> None:
        slate = recommender.recommend(user, track=True)
        recommender.feedback(slate, slate.items[:1])

    recommender.put_scenario("product", **SCENARIO)
    for name, rules in requests(size).items():
        yield f"recommend, {name}", median_ms(partial(ask, rules))
    yield "recommend, 500 users", median_ms(lambda _: recommender.recommend(range(500)), 1)
    yield "similar", median_ms(recommender.similar)
    yield "audience", median_ms(lambda at: recommender.audience(at, 100))
    yield "observe", median_ms(lambda at: recommender.observe(user=at, item=at))
    yield "track and answer", median_ms(track_and_answer)
    yield "learn", median_ms(lambda _: recommender.learn(), 1)
    yield "save", median_ms(lambda _: recommender.save(), 1)
    yield "estimate", median_ms(lambda _: forage.estimate(recommender, "default"), 1)


def encoders(shop: Path, size: int) -> Timings:
    import forage

    recommender, history = forage.Recommender.open(shop, verbose=False), [str(item) for item in range(min(size, 100))]
    for encoder in ENCODERS:
        epochs = recommender.fit(encoder=encoder, epochs=1).report["training"]["model"]["epoch_seconds"]
        yield f"{encoder}, an epoch", 1000 * epochs[0]
        yield f"{encoder}, a history of 100", median_ms(lambda _: recommender.recommend(history=history))


def measure(forage: Path, size: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        folder, count = Path(name), int(LONG_SHARE * size * big_shop.EVENTS_A_USER)
        big_shop.write(folder, size)
        with (folder / "events.csv").open("a") as events:
            events.writelines(f"long,{at * at % size},{1_700_000_000 + 60 * at}\n" for at in range(count))
        timings = {f"forage {call}": ms for call, ms in commands(forage, folder)}
        started = time.perf_counter()
        with serving(forage, folder / "shop") as server:
            timings["forage serve, until it listens"] = 1000 * (time.perf_counter() - started)
            timings |= {f"HTTP {call}": ms for call, ms in endpoints(server.client(), size)}
        calls = python_calls(folder / "restored", size)
        # An epoch of each on the large log would double the time that this takes.
        calls = itertools.chain(calls, encoders(folder / "restored", size) if size < SIZES["large"] else [])
        return timings | {f"Python {call}": ms for call, ms in calls}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SIZES, default=list(SIZES))
    names, forage = parser.parse_args().only, build()
    install_wheel()
    columns = {name: measure(forage, SIZES[name]) for name in names}
    rows = {call: [columns[name][call] for name in names if call in columns[name]] for call in columns[names[0]]}
    print(f"{'milliseconds':48}", *(f"{name:>10}" for name in names))
    for call, times in rows.items():
        print(f"{call:48}", *(f"{ms:10.2f}" for ms in times))
    growth = {call: round(times[2] / times[1], 1) for call, times in rows.items() if len(times) == len(SIZES)}
    steepest = dict(sorted(growth.items(), key=lambda pair: -pair[1])[:5])
    print(json.dumps({"sizes": names, "milliseconds": rows, "steepest_growth_at_ten_times": steepest}))


if __name__ == "__main__":
    main()
