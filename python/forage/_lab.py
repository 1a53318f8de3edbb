"""Is it any good? Accuracy on held-out events, simulated users, and estimates from logged impressions."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from typing_extensions import Unpack

from forage import _forage, _tables
from forage._job import running
from forage._options import Reading, Training, to_json
from forage._recommender import Recommender
from forage._tables import Data, Output, Table


def evaluate(
    events: Data,
    *,
    items: Data = None,
    split: Literal["visit", "last", "time"] | None = None,
    n: int = 10,
    explore: float = 0.0,
    policy: str = "default",
    seed: int = 0,
    output: Output | None = None,
    threads: int | None = None,
    verbose: bool = True,
    **options: Unpack[Training],
) -> Table:
    """Trains on one part of a log and ranks the whole catalogue for what was held out, as `forage evaluate` does.

    Args:
        split: "visit" holds out the whole of each returning user's next visit, and is the default if users come back.
            "last" holds out each user's last like, as papers do, and "time" the latest tenth of all likes.
        n: How far down each ranking a hit counts.
        explore: Above 0, shows what exploring costs before it has taught anything.
        **options: Those of `Recommender.fit`.

    Returns:
        A row for Forage and one for each baseline, with the `hr`, `ndcg`, `mrr`, `precision`, `recall` and `coverage`
        within the first `n`, and the number of held-out `cases`.
    """
    output = _tables.check_output(output) or _tables.library_of(events)
    chosen = to_json({"split": split, "n": n, "explore": explore, "policy": policy, "seed": seed, **options})
    with running(threads, verbose) as job:
        result = json.loads(_forage.evaluate(job, _tables.all_sources(events, items, None), chosen))
    return _tables.from_rows([{**method, "cases": result["cases"]} for method in result["methods"]], output)


def simulate(
    world: str,
    events: Data = None,
    *,
    items: Data = None,
    friends: Data = None,
    policies: Sequence[str] | None = None,
    seeds: int | None = None,
    report: str | os.PathLike[str] | None = None,
    output: Output | None = None,
    threads: int | None = None,
    verbose: bool = True,
    **options: object,
) -> Table:
    """Plays policies against simulated users, through the engine that serves, as `forage simulate` does.

    Args:
        world: Such as "syn-s" or "drift"; or "likes", "releases", "slates" or "newcomers", which are made from
            `events`.
        policies: Such as `["default", "greedy", "ren:0.005", "oracle"]`. By default those that the world was made for.
        seeds: How many times to draw the world.
        report: Also write the results to this file, as a web page with charts.
        **options: The world's size (`n`, `steps`, `users`, `liked`, `sweeps`), the options of `Recommender.fit`, and
            the settings of `Recommender`, such as `explore` and `seed`.

    Returns:
        A row for each policy: what the `measure` is, its `mean` and `final` values with their standard errors, the
        world's own measures, the mean on each of the `seeds`, and the learning `curve`.
    """
    output = _tables.check_output(output) or _tables.library_of(events)
    chosen = {"policies": policies, "seeds": seeds, **options}
    if report is not None and not Path(report).parent.is_dir():
        raise FileNotFoundError(f"report: there is no folder {Path(report).parent}")
    arguments = [repr(world), *(f"{name}={value!r}" for name, value in chosen.items() if value is not None)]
    command = None if report is None else f"forage.simulate({', '.join(arguments)})"
    with running(threads, verbose) as job:
        text, page = _forage.simulate(job, world, _tables.all_sources(events, items, friends), to_json(chosen), command)
    if report is not None and page is not None:
        Path(report).write_text(page, encoding="utf-8")
    result = json.loads(text)
    rows = [{"policy": name, "measure": result["measure"], **summary} for name, summary in result["policies"].items()]
    return _tables.from_rows(rows, output)


def estimate(
    log: Recommender | Data,
    policy: str = "default",
    *,
    explore: float | None = None,
    within_shortlist: bool = False,
    seed: int = 0,
    output: Output | None = None,
    threads: int | None = None,
    verbose: bool = True,
    **options: Unpack[Reading],
) -> Table:
    """What another policy would have earned on logged traffic, as `forage estimate` says.

    It counts immediate clicks alone, and not what exploring would have taught.

    Args:
        log: A recommender, for the slates that it or its server tracked; or an outside log with a row for each item
            shown, and its position, click and propensity.
        policy: The policy to ask about, at this `explore`. "random" is the uniform one.
        within_shortlist: Let the policy choose only among each request's logged shortlist.

    Returns:
        A row for what was `logged`, and one for each estimator (`ips`, `snips` and `dr`): the `click_rate` of an
        impression, the `low` and `high` ends of its 95% interval, and the `effective_sample_size`.

    Raises:
        ValueError: The log cannot support an estimate. The message says why.
    """
    output = _tables.check_output(output) or _tables.library_of(log)
    own, table = (log._engine, None) if isinstance(log, Recommender) else (None, log)
    chosen = {"policy": policy, "explore": explore, "within_shortlist": within_shortlist, "seed": seed, **options}
    with running(threads, verbose) as job:
        result = json.loads(_forage.estimate(job, own, _tables.all_sources(table, None, None), to_json(chosen)))
    rows = []
    for name in ("logged", "ips", "snips", "dr"):
        size = result["impressions" if name == "logged" else "effective_sample_size"]
        rows.append(
            {"estimator": name, "click_rate": result[name].pop("value"), **result[name], "effective_sample_size": size}
        )
    return _tables.from_rows(rows, output)
