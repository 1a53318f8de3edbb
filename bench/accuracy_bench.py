"""Next-item accuracy over several seeds: against published figures, and split by time against the simple methods."""

import argparse
import json
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import DATA, build, run

MEASURES = ("hr", "ndcg")


@dataclass
class Row:
    events: str
    options: str
    # The HR@10 and NDCG@10 to reach. Without them, the bar is the best simple method's.
    floor: tuple[float, float] | None = None


ROWS = {
    "movietweetings": Row("movietweetings/ratings.dat.gz", "--split time"),
    "yoochoose": Row("yoochoose/yoochoose-clicks-100k_train_full.txt.gz", "--split time"),
    "online-retail": Row("online-retail/online_retail.tsv.gz", "--split time"),
    "beauty-default": Row("amazon-beauty/events.csv.gz", ""),
    "ml-1m-default": Row("ml-1m/events.csv.gz", ""),
    "beauty": Row("amazon-beauty/events.csv.gz", "--effort best", (0.095, 0.055)),
    "ml-1m": Row("ml-1m/events.csv.gz", "--effort best", (0.330, 0.194)),
}


def measure(forage: Path, row: Row, seeds: int, threads: int) -> dict[str, Any]:
    command = [forage, "evaluate", DATA / row.events, *row.options.split(), "--format", "json", "--threads", threads]
    runs = [run(*command, "--seed", seed) for seed in range(seeds)]
    ours = [[each.json()["methods"][0][name] for each in runs] for name in MEASURES]
    baselines = {method["method"]: [method[name] for name in MEASURES] for method in runs[0].json()["methods"][1:]}
    bar = row.floor or [max(column) for column in zip(*baselines.values(), strict=True)]
    means = [statistics.mean(column) for column in ours]
    return {
        "mean": means,
        "seeds": ours,
        "bar": bar,
        "passed": all(mean > least for mean, least in zip(means, bar, strict=True)),
        "baselines": baselines,
        "seconds": round(max(each.seconds for each in runs)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    forage, results = build(), {}
    for name in args.only:
        result = results[name] = measure(forage, ROWS[name], args.seeds, args.threads)
        ours, bar = (" / ".join(f"{value:.4f}" for value in result[key]) for key in ("mean", "bar"))
        print(f"{name:>14} {ROWS[name].options:13}: {ours} against {bar}, in {result['seconds']} s", flush=True)
    print(json.dumps({"threads": args.threads, **results, "passed": all(each["passed"] for each in results.values())}))


if __name__ == "__main__":
    main()
