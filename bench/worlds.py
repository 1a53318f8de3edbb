"""Playing the lab's worlds, and judging one policy against another."""

import csv
import gzip
import json
import statistics
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import DATA, run

SEEDS = 5
Policies = dict[str, dict[str, Any]]
SCRATCH = tempfile.TemporaryDirectory()
JESTER = Path(SCRATCH.name) / "jester.csv"

MOVIES: list[object] = ["--events", DATA / "ml-1m/events.csv.gz"]
SHORT: list[object] = ["likes", "--liked", 60, "--sweeps", 6, "--events"]
RETAIL = DATA / "online-retail/online_retail.tsv.gz"
TWEETS = DATA / "movietweetings"


def newcomers(folder: str, events: str, friends: str) -> list[object]:
    return ["newcomers", "--rounds", 10, "--events", DATA / folder / events, "--friends", DATA / folder / friends]


# The arguments of `forage simulate` for each world.
WORLDS: dict[str, list[object]] = {
    "likes": ["likes", *MOVIES],
    "likes-small": [*SHORT, DATA / "ml-latest-small/ratings.csv.gz"],
    "likes-retail": [*SHORT, RETAIL],
    "kuairec": ["matrix", "--events", DATA / "kuairec/likes.csv.gz", "--items", DATA / "kuairec/items.csv"],
    "jester": ["ratings", "--events", JESTER],
    "calendar-tweets": ["calendar", "--events", TWEETS / "ratings.dat.gz", "--items", TWEETS / "movies.dat"],
    "calendar-retail": ["calendar", "--events", RETAIL],
    "releases": ["releases", *MOVIES, "--items", DATA / "ml-1m/movies.dat"],
    **{f"slates-{n}": ["slates", *MOVIES, "-n", n] for n in (10, 100)},
    **{name: [name] for name in ("drift", "syn-s", "syn-m", "syn-l")},
    "lastfm": newcomers("lastfm-2k", "user_artists.dat.gz", "user_friends.dat"),
    "ciao": newcomers("ciao", "ratings.tsv.gz", "trust.tsv.gz"),
    "filmtrust": newcomers("filmtrust", "ratings.txt", "trust.txt"),
}


def write_jester() -> None:
    """Turns its two matrices into a log, in which a rating of 5 or more is a like."""
    with JESTER.open("w") as log:
        log.write("user,item,type\n")
        for part in ("complete", "partial"):
            with gzip.open(DATA / f"jester/{part}.csv.gz", "rt") as lines:
                for row in csv.DictReader(lines):
                    user = row.pop("user")
                    rated = ((joke, float(rating) >= 5) for joke, rating in row.items() if rating)
                    log.writelines(f"{user},{joke},{'click' if liked else 'dislike'}\n" for joke, liked in rated)


@dataclass
class Row:
    """One world, the policies that play it, and what must be so."""

    name: str
    policies: list[str]
    goal: str
    is_met: Callable[[Policies], bool]
    measure: str = "mean"


def simulate(forage: Path, arguments: list[object], policies: list[str], seeds: int = SEEDS) -> dict[str, Any]:
    if JESTER in arguments and not JESTER.exists():
        write_jester()
    options = ["--policy", ",".join(policies), "--seeds", seeds, "--format", "json"]
    return run(forage, "simulate", *arguments, *options).json()


def standard_error(values: list[float]) -> float:
    return float(statistics.stdev(values) / len(values) ** 0.5)


def is_no_worse(policies: Policies, rival: str) -> bool:
    """Whether `default` is within two standard errors of `rival` or above it, comparing seed by seed."""
    leads = [ours - theirs for ours, theirs in zip(policies["default"]["seeds"], policies[rival]["seeds"], strict=True)]
    return bool(statistics.mean(leads) >= -2 * standard_error(leads))


def calibration(result: dict[str, Any]) -> str:
    """The range, over the deciles of its predictions, of predicted over observed clicks."""
    ratios = [decile["predicted"] / max(decile["observed"], 1e-9) for decile in result["calibration"]]
    return f"{min(ratios):.2f} to {max(ratios):.2f}"


def play(forage: Path, rows: list[Row]) -> dict[str, Any]:
    """Prints a line of a table for each row, and returns the figures."""
    columns = list(dict.fromkeys(policy for row in rows for policy in row.policies))
    print(
        "| world |",
        " | ".join(columns),
        "| calibration | goal | met |\n" + "|---" * (len(columns) + 4) + "|",
        flush=True,
    )
    results = {}
    for row in rows:
        policies: Policies = simulate(forage, WORLDS[row.name], row.policies)["policies"]
        spread = "stderr" if row.measure == "mean" else f"{row.measure}_stderr"
        cells = {name: f"{result[row.measure]:.3f} ± {result[spread]:.3f}" for name, result in policies.items()}
        is_met = row.is_met(policies)
        figures = " | ".join(cells.get(name, "") for name in columns)
        verdict = f"{calibration(policies['default'])} | {row.goal} | {'yes' if is_met else 'no'}"
        print(f"| {row.name} | {figures} | {verdict} |", flush=True)
        for result in policies.values():
            del result["curve"]
        results[row.name] = {"met": is_met, **policies}
    return results


def finish(results: dict[str, Any]) -> None:
    print(json.dumps({"met": all(result["met"] for result in results.values()), **results}))
