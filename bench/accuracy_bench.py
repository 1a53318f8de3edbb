"""Accuracy over several seeds: each log beside its best simple method, or beside a published figure."""

import argparse
import json
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import DATA, build, run
from next_order import TASKS

MEASURES = ("hr", "ndcg")
# The next order has to be predicted this many times as well as by counting.
LEAD_OVER_COUNTING = 1.05
# These are also run with the lines of each order shuffled.
SHUFFLED = ("online-retail", "ta-feng")


@dataclass
class Row:
    events: str
    options: str = ""
    # The HR@10 and NDCG@10 to reach. Without them, the bar is the best simple method's.
    floor: tuple[float, float] | None = None
    items: str | None = None


BEAUTY, ML_1M = "amazon-beauty/events.csv.gz", "ml-1m/events.csv.gz"
ROWS = {
    "movietweetings": Row("movietweetings/ratings.dat.gz", "--split time"),
    "yoochoose": Row("yoochoose/yoochoose-clicks-100k_train_full.txt.gz", "--split time"),
    "beauty-default": Row(BEAUTY),
    "ml-1m-default": Row(ML_1M),
    "beauty": Row(BEAUTY, "--effort best", (0.101, 0.061)),
    "beauty-titles": Row(BEAUTY, "--effort best", (0.107, 0.061), "amazon-beauty/titles.csv.gz"),
    "ml-1m": Row(ML_1M, "--effort best", (0.345, 0.205)),
    # No setting was chosen on these.
    "ml-latest-small": Row("ml-latest-small/ratings.csv.gz", "--split last"),
    "ml-1m-timed": Row("ml-1m/ratings.users1-2999.dat.gz", "--split time"),
    "ciao": Row("ciao/ratings.tsv.gz", "--split last"),
    "filmtrust": Row("filmtrust/ratings.txt", "--split last"),
    "lastfm": Row("lastfm-2k/user_artists.dat.gz", "--split last"),
    "kuairec": Row("kuairec/likes.csv.gz", "--split last"),
}


def next_item(forage: Path, row: Row, seeds: int, threads: int) -> dict[str, Any]:
    options = [*row.options.split(), *(["--items", DATA / row.items] if row.items else [])]
    command = [forage, "evaluate", DATA / row.events, *options, "--format", "json", "--threads", threads]
    runs = [run(*command, "--seed", seed) for seed in range(seeds)]
    ours = [[each.json()["methods"][0][name] for each in runs] for name in MEASURES]
    baselines = {method["method"]: [method[name] for name in MEASURES] for method in runs[0].json()["methods"][1:]}
    return {
        "mean": [statistics.mean(column) for column in ours],
        "seeds": ours,
        "bar": row.floor or [max(column) for column in zip(*baselines.values(), strict=True)],
        "baselines": baselines,
        "seconds": round(max(each.seconds for each in runs)),
    }


def next_order(forage: Path, name: str, seeds: int, threads: int) -> dict[str, Any]:
    task = TASKS[name]()
    ours, counting = [task.forage(forage, seed, threads, shuffle=False) for seed in range(seeds)], task.counting()
    return {
        "measure": task.measure,
        "mean": [statistics.mean(ours)],
        "seeds": [ours],
        "shuffled": [task.forage(forage, seed, threads, shuffle=True) for seed in range(seeds) if name in SHUFFLED],
        "bar": [LEAD_OVER_COUNTING * counting],
        "baselines": {"counting": [counting]},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*TASKS, *ROWS], default=[*TASKS, *ROWS])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    forage, results = build(), {}
    for name in args.only:
        if name in TASKS:
            result = next_order(forage, name, args.seeds, args.threads)
        else:
            result = next_item(forage, ROWS[name], args.seeds, args.threads)
        result["passed"] = all(mean > least for mean, least in zip(result["mean"], result["bar"], strict=True))
        results[name] = result
        ours, bar = (" / ".join(f"{value:.4f}" for value in result[key]) for key in ("mean", "bar"))
        print(f"{name:>21}: {ours} against {bar}", flush=True)
    print(json.dumps({"threads": args.threads, **results, "passed": all(each["passed"] for each in results.values())}))


if __name__ == "__main__":
    main()
