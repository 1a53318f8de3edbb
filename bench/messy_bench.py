"""A warm, generated shop on a real `forage serve`: clean, and then with each accident of real traffic.

Real users' precision is the mean true chance of a click on what they were shown, so that the luck of their clicks adds
no noise. `calibration` is the mean `relevance` over that true chance. Both are of the second half of the visits.
"""

import argparse
import json
import random
import shutil
import statistics
import tempfile
import time
from collections import deque
from pathlib import Path
from typing import Any

from harness import build, run
from service import Client, serving

USERS, ITEMS, TASTES, HISTORY = 2000, 1000, 20, 15
# The share of real visits that are a stranger's only one.
STRANGERS = 0.2

Event = dict[str, Any]


class Shop:
    """Each user likes one kind of item, and every item has an appeal of its own."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.appeal = [min(0.5, 0.12 * self.random.lognormvariate(0, 0.6)) for _ in range(ITEMS)]

    def chance(self, taste: int, item: str) -> float:
        if not item.isdigit():
            return 0.0
        return self.appeal[int(item)] * (1 if int(item) % TASTES == taste else 0.04)

    def train(self, forage: Path, folder: Path) -> Path:
        now, rows = int(time.time()), ["user,item,time"]
        weights = [[self.chance(taste, str(item)) for item in range(ITEMS)] for taste in range(TASTES)]
        for user in range(USERS):
            start = now - self.random.randrange(86_400, 30 * 86_400)
            liked = dict.fromkeys(self.random.choices(range(ITEMS), weights[user % TASTES], k=HISTORY))
            rows += [f"u{user},{item},{start + 60 * step}" for step, item in enumerate(liked)]
        (folder / "events.csv").write_text("\n".join(rows))
        (folder / "items.csv").write_text("item,title\n" + "".join(f"{item},Thing {item}\n" for item in range(ITEMS)))
        run(forage, "train", folder / "events.csv", "--items", folder / "items.csv", "--dir", folder / "warm")
        return folder / "warm"


class Clean:
    """Traffic with nothing wrong. An accident overrides how a visit is reported, or what happens beside it."""

    def __init__(self, client: Client, seed: int, visits: int) -> None:
        self.client, self.random, self.visits = client, random.Random(seed), visits

    def ask(self, who: Event) -> tuple[Event, list[dict[str, Any]]]:
        """Returns what the events on a new slate have in common, and its items."""
        slate = self.client.call("POST", "/v1/recommend", who)
        return {**who, "recommendation": slate["id"]}, slate["items"]

    def send(self, events: list[Event]) -> None:
        if events:
            self.client.call("POST", "/v1/events", events)

    def beside(self, visit: int, who: Event) -> None:
        """Runs before each real visit."""

    def report(self, _visit: int, _shown: list[Event], clicks: list[Event]) -> None:
        self.send(clicks)


class MixedConfirming(Clean):
    """Three visits in ten come from a client that confirms what it displays."""

    share = 0.3

    def report(self, _visit: int, shown: list[Event], clicks: list[Event]) -> None:
        confirms = self.random.random() < self.share
        self.send([{**event, "type": "impression"} for event in shown if confirms] + clicks)


class Prefetched(MixedConfirming):
    """Every client confirms, and fetches a slate that it never displays before each that it does."""

    share = 1.0

    def beside(self, _visit: int, who: Event) -> None:
        self.ask(who)


class LateAndRetried(Clean):
    """Every click is sent twice, and three in ten first arrive 500 visits late."""

    def __init__(self, client: Client, seed: int, visits: int) -> None:
        super().__init__(client, seed, visits)
        self.waiting: deque[list[Event]] = deque([[]] * 500)

    def report(self, visit: int, _shown: list[Event], clicks: list[Event]) -> None:
        clicks = [{**click, "id": f"{visit}-{at}", "time": time.time()} for at, click in enumerate(clicks)]
        self.waiting.append(clicks)
        self.send([click for click in clicks if self.random.random() < 0.7] + self.waiting.popleft())


class Crawlers(Clean):
    """Twice as many slates as real users get go to crawlers, with a cookie and without. They never click."""

    def beside(self, visit: int, _who: Event) -> None:
        self.ask({"session": f"crawler{visit}"})
        self.ask({"session": "crawler"})


class ClickingBots(Clean):
    """Each real visit has a bot beside it: it pushes one item, clicks one slot, or clicks all from one account."""

    def beside(self, visit: int, _who: Event) -> None:
        if visit % 3 == 0:
            self.send([{"session": f"bot{visit}", "item": "0"}])
            return
        common, items = self.ask({"session": f"bot{visit}"} if visit % 3 == 1 else {"user": "bot"})
        clicked = [self.random.choice(items)] if visit % 3 == 1 else items
        self.send([{**common, "item": entry["item"]} for entry in clicked])


class WrongClocks(Clean):
    """One client in five has a clock that is hours or decades wrong."""

    def report(self, _visit: int, _shown: list[Event], clicks: list[Event]) -> None:
        error = self.random.choice([7200, -86_400, 2e9, -time.time()]) if self.random.random() < 0.2 else 0
        self.send([{**click, "time": round(time.time() + error)} for click in clicks])


class JunkIds(Clean):
    """Each visit also sends its page's URL as an item, and an event of the user `undefined`."""

    def beside(self, visit: int, who: Event) -> None:
        anonymous = {"user": "undefined", "item": str(self.random.randrange(ITEMS))}
        self.send([{**who, "item": f"https://shop.example/page/{visit}"}, anonymous])


class FeedStops(Clean):
    """No event arrives from three tenths of the visits to six tenths, and those are lost."""

    def report(self, visit: int, _shown: list[Event], clicks: list[Event]) -> None:
        self.send([] if 0.3 <= visit / self.visits < 0.6 else clicks)


ACCIDENTS: dict[str, type[Clean]] = {
    "mixed_confirming": MixedConfirming,
    "late_and_retried": LateAndRetried,
    "prefetched": Prefetched,
    "crawlers": Crawlers,
    "clicking_bots": ClickingBots,
    "wrong_clocks": WrongClocks,
    "junk_ids": JunkIds,
    "feed_stops": FeedStops,
}


def play(shop: Shop, traffic: Clean, seed: int) -> tuple[float, float]:
    """Returns precision and calibration. The same seed brings the same visitors under every accident."""
    visitors, clicking, truths, relevances = random.Random(seed), random.Random(~seed), [], []
    for visit in range(traffic.visits):
        user = visitors.randrange(USERS)
        who = {"session": f"s{visit}"} if visitors.random() < STRANGERS else {"user": f"u{user}"}
        traffic.beside(visit, who)
        common, items = traffic.ask(who)
        shown = [{**common, "item": entry["item"]} for entry in items]
        chances = [shop.chance(user % TASTES, entry["item"]) for entry in items]
        traffic.report(visit, shown, [event for event, p in zip(shown, chances, strict=True) if clicking.random() < p])
        if visit >= traffic.visits / 2:
            truths += chances
            relevances += [entry["relevance"] for entry in items]
    return statistics.fmean(truths), statistics.fmean(relevances) / statistics.fmean(truths)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--visits", type=int, default=5000)
    parser.add_argument("--only", nargs="+", choices=ACCIDENTS, default=list(ACCIDENTS))
    options, forage = parser.parse_args(), build()
    played: dict[str, list[tuple[float, float]]] = {name: [] for name in ["clean", *options.only]}
    for seed in range(options.seeds):
        with tempfile.TemporaryDirectory() as folder:
            shop = Shop(seed)
            warm = shop.train(forage, Path(folder))
            for name, results in played.items():
                with serving(forage, shutil.copytree(warm, Path(folder) / name), "--seed", str(seed)) as server:
                    results.append(play(shop, ACCIDENTS.get(name, Clean)(server.client(), seed, options.visits), seed))
                print(
                    f"seed {seed}, {name}: precision {results[-1][0]:.4f}, calibration {results[-1][1]:.2f}", flush=True
                )

    def summary(results: list[tuple[float, float]]) -> dict[str, float]:
        kept = [own / clean for (own, _), (clean, _) in zip(results, played["clean"], strict=True)]
        return {
            "precision": round(statistics.fmean(precision for precision, _ in results), 4),
            "of_clean": round(statistics.fmean(kept), 3),
            "least_of_clean": round(min(kept), 3),
            "calibration": round(statistics.fmean(calibration for _, calibration in results), 2),
        }

    summaries = {name: summary(results) for name, results in played.items()}
    holds = all(row["of_clean"] >= 0.97 and abs(row["calibration"] - 1) <= 0.2 for row in summaries.values())
    print(json.dumps({**summaries, "holds": holds}))


if __name__ == "__main__":
    main()
