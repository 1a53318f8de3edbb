"""Playing the lab's worlds, and judging one policy against another."""

import json
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import run

SEEDS = 5
Policies = dict[str, dict[str, Any]]


@dataclass
class Row:
    """One world, the policies that play it, and what must be so."""

    name: str
    arguments: list[object]
    policies: list[str]
    goal: str
    is_met: Callable[[Policies], bool]
    measure: str = "mean"


def simulate(forage: Path, arguments: list[object], policies: list[str], seeds: int = SEEDS) -> dict[str, Any]:
    options = ["--policy", ",".join(policies), "--seeds", seeds, "--format", "json"]
    return run(forage, "simulate", *arguments, *options).json()


def standard_error(values: list[float]) -> float:
    return float(statistics.stdev(values) / len(values) ** 0.5)


def is_no_worse(policies: Policies, rival: str) -> bool:
    """Whether `default` is within two standard errors of `rival` or above it, comparing seed by seed."""
    leads = [ours - theirs for ours, theirs in zip(policies["default"]["seeds"], policies[rival]["seeds"], strict=True)]
    return bool(statistics.mean(leads) >= -2 * standard_error(leads))


def play(forage: Path, rows: list[Row]) -> dict[str, Any]:
    """Prints a line of a table for each row, and returns the figures."""
    columns = list(dict.fromkeys(policy for row in rows for policy in row.policies))
    print("| world |", " | ".join(columns), "| goal | met |\n" + "|---" * (len(columns) + 3) + "|", flush=True)
    results = {}
    for row in rows:
        policies: Policies = simulate(forage, row.arguments, row.policies)["policies"]
        spread = "stderr" if row.measure == "mean" else f"{row.measure}_stderr"
        cells = {name: f"{result[row.measure]:.3f} ± {result[spread]:.3f}" for name, result in policies.items()}
        is_met = row.is_met(policies)
        figures = " | ".join(cells.get(name, "") for name in columns)
        print(f"| {row.name} | {figures} | {row.goal} | {'yes' if is_met else 'no'} |", flush=True)
        for result in policies.values():
            del result["curve"]
        results[row.name] = {"met": is_met, **policies}
    return results


def finish(results: dict[str, Any]) -> None:
    print(json.dumps({"met": all(result["met"] for result in results.values()), **results}))
